locals {
  # EC2's events name no cluster, so the queue hears of every instance in the region.
  ec2_rules = {
    warnings = jsonencode({
      source = ["aws.ec2"]
      detail-type = [
        "EC2 Spot Instance Interruption Warning",
        "EC2 Capacity Reservation Instance Interruption Warning",
        "EC2 Instance Rebalance Recommendation",
      ]
    })
    state = jsonencode({
      source      = ["aws.ec2"]
      detail-type = ["EC2 Instance State-change Notification"]
      detail      = { state = ["running", "stopping", "stopped", "shutting-down", "terminated"] }
    })
    health = jsonencode({
      source      = ["aws.health"]
      detail-type = ["AWS Health Event"]
      detail      = { service = ["EC2"], eventTypeCategory = ["scheduledChange"] }
    })
  }
  hook_rule = jsonencode({
    source = ["aws.autoscaling"]
    detail-type = [
      "EC2 Instance-terminate Lifecycle Action",
      "EC2 Instance-launch Lifecycle Action",
      "EC2 Instance Launch Successful", # a machine is back from a warm pool
    ]
    detail = { AutoScalingGroupName = var.autoscaling_groups }
  })
  rules = local.has_queue ? merge(local.ec2_rules, local.has_groups ? { hooks = local.hook_rule } : {}) : {}
}

resource "aws_sqs_queue" "this" {
  count = local.has_queue ? 1 : 0
  name  = local.name
  # EventBridge cannot send under the AWS-managed KMS key, but can under SQS's own.
  sqs_managed_sse_enabled = true
  tags                    = var.tags
}

resource "aws_cloudwatch_event_rule" "this" {
  for_each      = local.rules
  name          = "${local.name}-${each.key}"
  event_pattern = each.value
  tags          = var.tags
}

resource "aws_cloudwatch_event_target" "this" {
  for_each = local.rules
  rule     = aws_cloudwatch_event_rule.this[each.key].name
  arn      = aws_sqs_queue.this[0].arn
}

# Whoever can send to the queue can have a node drained, so only our own rules are let in.
resource "aws_sqs_queue_policy" "this" {
  count     = local.has_queue ? 1 : 0
  queue_url = aws_sqs_queue.this[0].url
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      {
        Effect    = "Allow"
        Principal = { Service = "events.amazonaws.com" }
        Action    = "sqs:SendMessage"
        Resource  = aws_sqs_queue.this[0].arn
        Condition = { ArnEquals = { "aws:SourceArn" = [for rule in aws_cloudwatch_event_rule.this : rule.arn] } }
      },
      {
        Effect    = "Deny"
        Principal = "*"
        Action    = "sqs:*"
        Resource  = aws_sqs_queue.this[0].arn
        Condition = { Bool = { "aws:SecureTransport" = "false" } }
      },
    ]
  })
}
