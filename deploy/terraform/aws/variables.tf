variable "cluster_name" {
  description = "The cluster's name. What this module makes is named lastcall-CLUSTER."
  type        = string
  validation {
    condition     = can(regex("^[A-Za-z0-9_-]{1,40}$", var.cluster_name))
    error_message = "cluster_name must be 1 to 40 letters, digits, hyphens or underscores."
  }
}

variable "mode" {
  description = "The chart's mode: metadata, queue or both."
  type        = string
  default     = "queue"
  validation {
    condition     = contains(["metadata", "queue", "both"], var.mode)
    error_message = "mode must be metadata, queue or both."
  }
}

variable "autoscaling_groups" {
  description = "Names of the cluster's Auto Scaling groups. Each gets a terminate hook, and Lastcall may answer only these groups' hooks."
  type        = list(string)
  default     = []
  validation {
    condition     = alltrue([for name in var.autoscaling_groups : can(regex("^[^*?:]+$", name))])
    error_message = "autoscaling_groups takes names, not patterns or ARNs."
  }
}

variable "hook_timeout_seconds" {
  description = "How long a hook waits between heartbeats. It is also how long a scale-in waits if Lastcall is down."
  type        = number
  default     = 300
  validation {
    condition     = var.hook_timeout_seconds >= 30 && var.hook_timeout_seconds <= 7200
    error_message = "hook_timeout_seconds must be from 30 to 7200."
  }
}

variable "irsa" {
  description = "The cluster's IAM OIDC provider, to use IAM roles for service accounts. If null, EKS Pod Identity is used."
  # An object, so that a plan knows which way is chosen before the provider has an ARN.
  type    = object({ provider_arn = string })
  default = null
  validation {
    condition     = var.irsa == null || can(regex("^arn:.*:oidc-provider/.+", var.irsa.provider_arn))
    error_message = "irsa.provider_arn must look like arn:aws:iam::ACCOUNT:oidc-provider/HOST/PATH."
  }
}

variable "namespace" {
  description = "The namespace of the Helm release."
  type        = string
  default     = "kube-system"
}

variable "service_accounts" {
  description = "The names of the chart's service accounts."
  type        = object({ agent = optional(string, "lastcall-agent"), queue = optional(string, "lastcall-queue") })
  default     = {}
}

variable "tags" {
  description = "Tags for everything that takes them."
  type        = map(string)
  default     = {}
}
