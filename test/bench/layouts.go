package main

import (
	"fmt"
	"time"

	"github.com/lastcall/lastcall/test/lab"
)

// How long things take in the layouts, unless an app says otherwise.
const (
	bootTime  = 40 * time.Second
	startTime = 10 * time.Second
	stopTime  = 2 * time.Second
)

// layout is a cluster at the moment of a reclaim.
type layout struct {
	name string
	// machines are its nodes, of which the first few are reclaimed. The group autoscaler buys more like the first.
	machines  []lab.Shape
	reclaimed int
	// spareMilliCPU is the room on each node that stays. Other teams' pods take the rest.
	spareMilliCPU int64
	deploy        func(w *lab.World, nodes []*lab.Node)
	// scalers are those that it is played under.
	scalers []scalerKind
	// fleet is set only in the fleet's layout, whose nodes have the room that Karpenter left on them.
	fleet *fleet
}

func layouts() []layout {
	both := []scalerKind{underKarpenter, underGroup}
	return []layout{
		{name: "shop", machines: alike(16, 0, 0), reclaimed: 1, deploy: shop, scalers: []scalerKind{underKarpenter, underGroup, karpenterHears}},
		{name: "shop-room", machines: alike(16, 0, 0), reclaimed: 1, spareMilliCPU: 15000, deploy: shop, scalers: []scalerKind{underKarpenter}},
		{name: "quorum", machines: alike(16, 0, 0), reclaimed: 1, deploy: quorum, scalers: both},
		{name: "add-ons", machines: alike(4, 0, 1, 2), reclaimed: 1, deploy: addOns, scalers: both},
		{name: "monolith", machines: alike(8, 0, 0, 0, 0, 0), reclaimed: 2, spareMilliCPU: 500, deploy: monolith, scalers: both},
		{name: "tenants", machines: alike(8, 0, 0), reclaimed: 1, spareMilliCPU: 600, deploy: tenants, scalers: both},
		{name: "streaming", machines: alike(8, 0, 0, 0), reclaimed: 1, spareMilliCPU: 400, deploy: streaming, scalers: both},
		{name: "inference", machines: alike(16, 0, 0, 0, 0), reclaimed: 1, spareMilliCPU: 1200, deploy: inference, scalers: both},
		{name: "intranet", machines: alike(4, 0, 0, 0), reclaimed: 1, spareMilliCPU: 200, deploy: intranet, scalers: both},
		{name: "zones", machines: alike(8, 0, 1, 2), reclaimed: 1, deploy: threeZones, scalers: both},
		{name: "two-nodes", machines: alike(8, 0, 0, 0, 0), reclaimed: 2, deploy: twoNodes, scalers: both},
		{name: "some-room", machines: alike(8, 0, 0, 0), reclaimed: 1, spareMilliCPU: 1000, deploy: someRoom, scalers: both},
		{name: "3-of-4", machines: alike(8, 0, 0), reclaimed: 1, deploy: threeOfFour, scalers: both},
		// With room, nothing but the drainer's own care keeps the replicas up.
		{name: "3-of-4-room", machines: alike(8, 0, 0), reclaimed: 1, spareMilliCPU: 4000, deploy: threeOfFour, scalers: []scalerKind{underGroup}},
	}
}

// alike is a machine of one size for each index into lab.KarpenterZones.
func alike(cpus int, zones ...int) (machines []lab.Shape) {
	for _, zone := range zones {
		machines = append(machines, lab.Shape{Family: "s", CPUs: cpus, Zone: lab.KarpenterZones[zone]})
	}
	return machines
}

// shop has every kind of workload on one node.
func shop(w *lab.World, nodes []*lab.Node) {
	serve(w, app("web", 4, "cpu=1", nodes[0]))
	serve(w, app("api", 3, "cpu=1", nodes[0]))
	w.Budget("api", lab.MaxUnavailable("1"))
	serve(w, app("checkout", 1, "cpu=1", nodes[0]))
	w.StatefulSet(app("db", 3, "cpu=1", nodes[0]))
	w.Budget("db", lab.MaxUnavailable("1"))
	w.StatefulSet(app("queue", 1, "cpu=1", nodes[0]))
}

// quorum has all three members of a database on one node.
func quorum(w *lab.World, nodes []*lab.Node) {
	w.StatefulSet(app("db", 3, "cpu=3", nodes[0]))
	w.Budget("db", lab.MaxUnavailable("1"))
}

func threeOfFour(w *lab.World, nodes []*lab.Node) {
	serve(w, app("web", 4, "cpu=1", nodes[0], nodes[0], nodes[0], nodes[1]))
}

// threeZones is spread as the textbook says, so what leaves can run only in the zone that it left.
func threeZones(w *lab.World, nodes []*lab.Node) {
	w.DaemonSet(lab.App{Name: "logs", Requests: "cpu=200m", Edit: lab.NodeCritical})

	front := app("front", 6, "cpu=500m,memory=1Gi", nodes...)
	front.Edit = spreadOverZones
	serve(w, front)

	broker := app("broker", 3, "cpu=2,memory=8Gi", nodes...)
	broker.Start, broker.Stop, broker.Edit = 20*time.Second, 5*time.Second, lab.OnePerNode
	statefulSetOnDisks(w, broker)
	w.Budget("broker", lab.MinAvailable("2"))

	serveFromDisk(w, app("wiki", 1, "cpu=1,memory=2Gi", nodes[0]))
}

// twoNodes loses half of a spot pool at once.
func twoNodes(w *lab.World, nodes []*lab.Node) {
	serve(w, app("api", 8, "cpu=1,memory=2Gi", nodes...))
	w.Budget("api", lab.MinAvailable("75%"))

	worker := app("worker", 4, "cpu=2,memory=4Gi", nodes...)
	worker.Stop, worker.Grace = 20*time.Second, time.Minute
	w.Deployment(worker)

	cache := app("cache", 3, "cpu=1,memory=6Gi", nodes...)
	cache.Edit = lab.OnePerNode
	w.StatefulSet(cache)
	w.Budget("cache", lab.MaxUnavailable("1"))

	w.Deployment(app("cron", 1, "cpu=500m", nodes[1]), recreate)
}

// someRoom has room elsewhere for most of its small pods, and for none of its large ones.
func someRoom(w *lab.World, nodes []*lab.Node) {
	serve(w, app("login", 2, "cpu=250m", nodes[0], nodes[1]))
	serve(w, app("images", 2, "cpu=500m", nodes[0]))
	serve(w, app("admin", 1, "cpu=250m", nodes[0]))
	serve(w, app("search", 3, "cpu=750m", nodes...))

	large := app("monolith", 2, "cpu=3,memory=12Gi", nodes[0], nodes[2])
	large.Start, large.Stop = 30*time.Second, 10*time.Second
	serve(w, large)
	w.Budget("monolith", lab.MinAvailable("1"))

	metrics := app("metrics", 1, "cpu=2,memory=14Gi", nodes[0])
	metrics.Stop, metrics.Grace = 5*time.Second, 10*time.Minute
	w.StatefulSet(metrics)
}

// addOns is the small node that has a cluster's own services, one of three in as many zones.
func addOns(w *lab.World, nodes []*lab.Node) {
	w.DaemonSet(lab.App{Name: "network", Requests: "cpu=100m", Edit: lab.NodeCritical})

	serve(w, timed(app("dns", 2, "cpu=100m,memory=128Mi", nodes[0], nodes[1]), 3, 5))
	w.Budget("dns", lab.MaxUnavailable("1"))

	ingress := timed(app("ingress", 3, "cpu=500m,memory=512Mi", nodes...), 12, 15)
	ingress.Grace, ingress.Edit = 5*time.Minute, lab.OnePerNode
	serve(w, ingress)
	w.Budget("ingress", lab.MinAvailable("2"))

	serve(w, timed(app("metrics-api", 1, "cpu=100m,memory=256Mi", nodes[0]), 25, 1))
	serve(w, timed(app("cert-webhook", 1, "cpu=100m,memory=128Mi", nodes[0]), 8, 1))
	w.Deployment(timed(app("cert-controller", 1, "cpu=100m,memory=256Mi", nodes[0]), 4, 1))
	w.Deployment(timed(app("gitops", 1, "cpu=500m,memory=1Gi", nodes[0]), 10, 2))

	prometheus := timed(app("prometheus", 2, "cpu=1,memory=6Gi", nodes[0], nodes[2]), 25, 5)
	prometheus.Grace, prometheus.Edit = 10*time.Minute, lab.OnePerNode
	statefulSetOnDisks(w, prometheus)
}

// monolith is one large application that is slow to start, with its job runners. Two of its five nodes go at once.
func monolith(w *lab.World, nodes []*lab.Node) {
	serve(w, timed(app("web", 10, "cpu=2,memory=6Gi", nodes...), 35, 8))
	w.Budget("web", lab.MaxUnavailable("20%"))

	w.Deployment(timed(app("jobs", 5, "cpu=1,memory=4Gi", nodes...), 30, 25))
	serve(w, timed(app("sockets", 2, "cpu=500m,memory=2Gi", nodes[0], nodes[1]), 30, 10))

	serve(w, timed(app("db-pool", 2, "cpu=250m,memory=128Mi", nodes[1], nodes[3]), 3, 10))
	w.Budget("db-pool", lab.MinAvailable("1"))

	statefulSetOnDisks(w, timed(app("redis", 1, "cpu=1,memory=4Gi", nodes[0]), 6, 3))
}

// tenants has a small copy of one product for each customer, with one replica of each, around a shared gateway and database.
func tenants(w *lab.World, nodes []*lab.Node) {
	for i, start := range []int{6, 8, 8, 10, 12, 12, 15, 18, 22, 28} {
		tenant := timed(app(fmt.Sprint("tenant-", i), 1, "cpu=400m,memory=1536Mi", nodes[0]), start, 3)
		serve(w, tenant)
		// A chart's default budget, which no eviction of a lone replica can meet.
		if i%5 == 0 {
			w.Budget(tenant.Name, lab.MinAvailable("1"))
		}
	}
	serve(w, timed(app("gateway", 2, "cpu=500m,memory=512Mi", nodes...), 5, 10))

	db := timed(app("db", 2, "cpu=2,memory=8Gi", nodes...), 15, 5)
	db.Edit = lab.OnePerNode
	statefulSetOnDisks(w, db)
	w.Budget("db", lab.MaxUnavailable("1"))
}

// streaming has a queue's consumers, the services around them, and one member of their coordinator.
func streaming(w *lab.World, nodes []*lab.Node) {
	coordinator := timed(app("coordinator", 3, "cpu=500m,memory=2Gi", nodes...), 12, 3)
	coordinator.Edit = lab.OnePerNode
	statefulSetOnDisks(w, coordinator)
	w.Budget("coordinator", lab.MinAvailable("2"))

	consumer := timed(app("consumer", 9, "cpu=1,memory=2Gi", nodes...), 15, 12)
	consumer.Grace = 45 * time.Second
	w.Deployment(consumer)

	serve(w, timed(app("ingest", 4, "cpu=750m,memory=1Gi", nodes...), 7, 10))
	serve(w, timed(app("schemas", 2, "cpu=500m,memory=1Gi", nodes[0], nodes[2]), 18, 2))
	w.Deployment(timed(app("exporter", 1, "cpu=250m,memory=256Mi", nodes[0]), 3, 1))
}

// inference has large model servers that are slow to load, behind small services.
func inference(w *lab.World, nodes []*lab.Node) {
	serve(w, timed(app("model", 6, "cpu=5,memory=20Gi", nodes...), 26, 10))
	w.Budget("model", lab.MaxUnavailable("1"))

	serve(w, timed(app("reranker", 1, "cpu=2,memory=6Gi", nodes[0]), 20, 5))
	serve(w, timed(app("tokenizer", 5, "cpu=500m,memory=1Gi", nodes...), 6, 2))
	serve(w, timed(app("router", 2, "cpu=500m,memory=512Mi", nodes[0], nodes[3]), 4, 15))
	statefulSetOnDisks(w, timed(app("vectors", 1, "cpu=1,memory=8Gi", nodes[0]), 14, 4))
}

// intranet is a company's own tools on three small nodes, most with one or two replicas.
func intranet(w *lab.World, nodes []*lab.Node) {
	serve(w, timed(app("sign-on", 2, "cpu=500m,memory=1536Mi", nodes[0], nodes[1]), 22, 4))
	w.Budget("sign-on", lab.MinAvailable("1"))

	serve(w, timed(app("wiki", 1, "cpu=500m,memory=1Gi", nodes[0]), 14, 3))
	serve(w, timed(app("chat", 1, "cpu=750m,memory=2Gi", nodes[0]), 9, 5))
	serve(w, timed(app("tickets", 2, "cpu=400m,memory=1Gi", nodes[0], nodes[2]), 24, 6))
	w.Deployment(timed(app("runners", 3, "cpu=600m,memory=1Gi", nodes...), 5, 20))
	statefulSetOnDisks(w, timed(app("git", 1, "cpu=500m,memory=2Gi", nodes[0]), 8, 2))
}
