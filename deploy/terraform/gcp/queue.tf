locals {
  name = "lastcall-${var.cluster_name}"
  methods = [
    "compute.instances.automaticRestart",
    "compute.instances.gracefulShutdown",
    "compute.instances.guestTerminate",
    "compute.instances.hostError",
    "compute.instances.migrateOnHostMaintenance",
    "compute.instances.preempted",
    "compute.instances.terminateOnHostMaintenance",
    "compute.instances.upcomingMaintenance",
  ]
}

resource "google_pubsub_topic" "this" {
  project = var.project
  name    = local.name
  labels  = var.labels
}

resource "google_pubsub_subscription" "this" {
  project = var.project
  name    = local.name
  topic   = google_pubsub_topic.this.id
  labels  = var.labels
  # By default a subscription is deleted after 31 idle days.
  expiration_policy {
    ttl = ""
  }
}

resource "google_logging_project_sink" "this" {
  project                = var.project
  name                   = local.name
  destination            = "pubsub.googleapis.com/${google_pubsub_topic.this.id}"
  unique_writer_identity = true
  filter = join("\n", [
    "logName=\"projects/${var.project}/logs/cloudaudit.googleapis.com%2Fsystem_event\"",
    "resource.type=\"gce_instance\"",
    "protoPayload.methodName=(${join(" OR ", formatlist("\"%s\"", local.methods))})",
    "protoPayload.resourceName:(${join(" OR ", formatlist("\"/instances/%s\"", var.instance_prefixes))})",
  ])
}

# Whoever can publish can have a node drained, so this binding removes any other on the topic.
resource "google_pubsub_topic_iam_binding" "sink" {
  project = var.project
  topic   = google_pubsub_topic.this.name
  role    = "roles/pubsub.publisher"
  members = [google_logging_project_sink.this.writer_identity]
}
