data "azurerm_subscription" "this" {}

locals {
  name       = "lastcall-${var.cluster_name}"
  node_scope = "${data.azurerm_subscription.this.id}/resourceGroups/${var.node_resource_group}"
  topic = var.system_topic != null ? var.system_topic : {
    name           = azurerm_eventgrid_system_topic.this[0].name
    resource_group = var.resource_group
    principal_id   = azurerm_eventgrid_system_topic.this[0].identity[0].principal_id
  }
}

resource "azurerm_storage_account" "this" {
  # An account's name is global, and has at most 24 lower-case letters and digits.
  name                            = "lastcall${substr(sha256("${data.azurerm_subscription.this.id}/${var.resource_group}/${var.cluster_name}"), 0, 16)}"
  resource_group_name             = var.resource_group
  location                        = var.location
  account_tier                    = "Standard"
  account_replication_type        = "LRS"
  allow_nested_items_to_be_public = false
  # Whoever can send to the queue can have a node drained, so there is no key to leak.
  shared_access_key_enabled = false
  tags                      = var.tags
}

resource "azurerm_storage_queue" "this" {
  name               = "scheduled-events"
  storage_account_id = azurerm_storage_account.this.id
}

resource "azurerm_eventgrid_system_topic" "this" {
  count               = var.system_topic == null ? 1 : 0
  name                = "scheduled-events"
  resource_group_name = var.resource_group
  location            = "global"
  topic_type          = "Microsoft.ResourceNotifications.MaintenanceResources"
  source_resource_id  = data.azurerm_subscription.this.id
  tags                = var.tags
  identity {
    type = "SystemAssigned"
  }
}

resource "azurerm_role_assignment" "topic" {
  scope                = azurerm_storage_account.this.id
  role_definition_name = "Storage Queue Data Message Sender"
  principal_id         = local.topic.principal_id
  principal_type       = "ServicePrincipal"
}

resource "azurerm_eventgrid_system_topic_event_subscription" "this" {
  name                = local.name
  system_topic        = local.topic.name
  resource_group_name = local.topic.resource_group
  subject_filter {
    subject_begins_with = "${local.node_scope}/"
    case_sensitive      = false
  }
  storage_queue_endpoint {
    storage_account_id = azurerm_storage_account.this.id
    queue_name         = azurerm_storage_queue.this.name
  }
  delivery_identity {
    type = "SystemAssigned"
  }
  # Event Grid checks its permission when the subscription is made.
  depends_on = [azurerm_role_assignment.topic]
}
