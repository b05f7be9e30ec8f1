package main

import (
	"github.com/lastcall/lastcall/providers"
	aws "github.com/lastcall/lastcall/providers/aws/queue"
	azure "github.com/lastcall/lastcall/providers/azure/queue"
	gcp "github.com/lastcall/lastcall/providers/gcp/queue"
)

var clouds = []providers.QueueCloud{
	aws.Cloud,
	azure.Cloud,
	gcp.Cloud,
}
