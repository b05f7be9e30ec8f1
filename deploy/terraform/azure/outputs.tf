locals {
  queue_url = "${azurerm_storage_account.this.primary_queue_endpoint}${azurerm_storage_queue.this.name}"
}

output "queue_url" {
  description = "The chart's queue.url."
  value       = local.queue_url
}

output "system_topic" {
  description = "The system_topic for the next cluster in this subscription."
  value       = local.topic
}

output "helm_values" {
  description = "A values file for the chart. It keeps the agents, since only they hear a preemption in time."
  value = yamlencode({
    mode = "both"
    queue = {
      url       = local.queue_url
      podLabels = { "azure.workload.identity/use" = "true" }
      serviceAccount = {
        name        = var.service_account
        annotations = { "azure.workload.identity/client-id" = azurerm_user_assigned_identity.this.client_id }
      }
    }
  })
}
