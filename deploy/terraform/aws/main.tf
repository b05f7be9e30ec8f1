data "aws_caller_identity" "this" {}
data "aws_partition" "this" {}
data "aws_region" "this" {}

locals {
  name       = "lastcall-${var.cluster_name}"
  hook       = "lastcall"
  has_queue  = var.mode != "metadata"
  has_groups = length(var.autoscaling_groups) > 0
}

# A count and not a for_each, so that the names may come from groups that are yet to be made.
resource "aws_autoscaling_lifecycle_hook" "terminate" {
  count                  = length(var.autoscaling_groups)
  name                   = local.hook
  autoscaling_group_name = var.autoscaling_groups[count.index]
  lifecycle_transition   = "autoscaling:EC2_INSTANCE_TERMINATING"
  heartbeat_timeout      = var.hook_timeout_seconds
  # On a timeout, ABANDON would cut the group's other hooks short.
  default_result = "CONTINUE"
}
