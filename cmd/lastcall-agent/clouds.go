package main

import (
	"github.com/lastcall/lastcall/providers"
	aws "github.com/lastcall/lastcall/providers/aws/metadata"
	azure "github.com/lastcall/lastcall/providers/azure/metadata"
	gcp "github.com/lastcall/lastcall/providers/gcp/metadata"
)

var clouds = []providers.MetadataCloud{
	aws.Cloud,
	azure.Cloud,
	gcp.Cloud,
}
