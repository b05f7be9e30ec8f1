apiVersion: v2
name: lastcall
description: Drains a node before its cloud takes the machine away, on AWS, Google Cloud and Azure
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [spot, preemption, termination, drain, graceful-shutdown]
