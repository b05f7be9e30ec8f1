data "google_project" "this" {
  project_id = var.project
}

locals {
  pool   = "projects/${data.google_project.this.number}/locations/global/workloadIdentityPools/${var.project}.svc.id.goog"
  member = coalesce(var.member, "principal://iam.googleapis.com/${local.pool}/subject/ns/${var.namespace}/sa/${var.service_account}")
}

resource "google_pubsub_subscription_iam_member" "consumer" {
  project      = var.project
  subscription = google_pubsub_subscription.this.name
  role         = "roles/pubsub.subscriber"
  member       = local.member
}

# The log entry for a graceful shutdown has no deadline, so the instance has to be read.
resource "google_project_iam_custom_role" "machines" {
  project     = var.project
  role_id     = replace(local.name, "-", "_")
  title       = "Lastcall for ${var.cluster_name}"
  permissions = concat(["compute.instances.get"], var.end_shutdowns ? ["compute.instances.stop", "compute.instances.delete"] : [])
}

# One binding a zone, since a condition may hold only twelve operators.
resource "google_project_iam_member" "machines" {
  for_each = toset(var.zones)
  project  = var.project
  role     = google_project_iam_custom_role.machines.name
  member   = local.member
  condition {
    title      = "${local.name}-${each.key}"
    expression = join(" || ", formatlist("resource.name.startsWith(\"projects/${var.project}/zones/${each.key}/instances/%s\")", var.instance_prefixes))
  }
}
