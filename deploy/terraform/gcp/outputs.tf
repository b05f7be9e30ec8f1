output "queue_url" {
  description = "The chart's queue.url."
  value       = google_pubsub_subscription.this.id
}

output "helm_values" {
  description = "A values file for the chart. It keeps the agents, since only they hear a preemption in time."
  value = yamlencode({
    mode  = "both"
    queue = { url = google_pubsub_subscription.this.id, serviceAccount = { name = var.service_account } }
  })
}
