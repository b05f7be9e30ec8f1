package room

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var t0 = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func mapOf(all nodes, running pods) *Map {
	m := New()
	for _, n := range all {
		m.NodeChanged(nil, n)
	}
	for _, p := range running {
		m.PodChanged(nil, p, t0)
	}
	return m
}

func expect(t *testing.T, when string, got Findings, want problems) {
	t.Helper()
	if !maps.Equal(got.Problems, want) {
		t.Errorf("%s: got %v, want %v", when, got.Problems, want)
	}
}

func TestRoomIsKeptForASuccessorThatHasYetToBeMade(t *testing.T) {
	first := pod("first", "one", "2")
	m := mapOf(nodes{node("one", draining), node("two", draining), node("there")}, pods{first, pod("second", "two", "1")})
	asked := func(uid types.UID) bool { return uid == "first" }
	waits := problems{"second": NodesFull}

	expect(t, "asked to go", m.Survey(Question{AskedToGo: asked}), waits)
	stopping := pod("first", "one", "2", func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.NewTime(t0.Add(time.Hour))) })
	m.PodChanged(first, stopping, t0)
	expect(t, "terminating", m.Survey(Question{Now: t0.Add(time.Hour)}), waits)
	m.PodChanged(stopping, nil, t0)
	found := m.Survey(Question{Now: t0})
	expect(t, "gone", found, waits)
	expect(t, "never made again", m.Survey(Question{Now: found.Expires}), nil)
}

func TestASuccessorIsNotCountedTwice(t *testing.T) {
	first := pod("first", "here", "1")
	m := mapOf(nodes{node("here", draining), node("there")}, pods{first, pod("second", "here", "1")})
	renewed := func(p *corev1.Pod) { p.UID = "next" }
	pending, placed := pod("first", "", "1", renewed), pod("first", "there", "1", renewed)

	m.PodChanged(first, nil, t0)
	m.PodChanged(nil, pending, t0)
	expect(t, "pending", m.Survey(Question{Now: t0}), nil)
	if awaits, _ := m.AwaitsSuccessor("first", t0); !awaits {
		t.Error("the scheduler has not tried the successor yet")
	}
	m.PodChanged(pending, placed, t0)
	expect(t, "placed", m.Survey(Question{Now: t0}), nil)
	if awaits, _ := m.AwaitsSuccessor("first", t0); awaits {
		t.Error("the successor has a node")
	}
}

func TestRoomIsNotKeptForGoodForAPodThatNeverEnds(t *testing.T) {
	running := pod("stuck", "here", "2")
	m := mapOf(nodes{node("here", draining), node("there")}, pods{running})
	m.PodChanged(running, pod("stuck", "here", "2", terminating), t0)

	for waited, want := range map[time.Duration]bool{time.Minute: true, 3 * time.Minute: false} {
		if awaits, _ := m.AwaitsSuccessor("stuck", t0.Add(waited)); awaits != want {
			t.Errorf("%s after its grace period, its successor is awaited: %t", waited, awaits)
		}
	}
}

func TestAPlaceholdersRoomIsItsPodsUnlessASuccessorWillPreemptIt(t *testing.T) {
	m := mapOf(nodes{node("here", draining), node("there")}, pods{pod("a", "here", "2"), pod("b", "here", "2")})
	q := Question{Placeholders: map[types.UID]*corev1.Pod{"b": pod("placeholder", "there", "2")}}
	expect(t, "reserved", m.Survey(q), problems{"a": NodesFull})

	q.AskedToGo = func(uid types.UID) bool { return uid == "a" }
	expect(t, "the other pod has been evicted", m.Survey(q), problems{"a": NodesFull, "b": NodesFull})
}

func TestFiftyNodesShareTheRoomThatThereIs(t *testing.T) {
	m, q := largeCluster(2, func(p *corev1.Pod) { p.OwnerReferences[0].Kind = "StatefulSet" })
	found := m.Survey(q)
	// Each staying node has room for two pods.
	if placed, want := len(found.Places), 2*(clusterNodes-drainingNodes); placed != want {
		t.Errorf("%d pods were placed, want %d", placed, want)
	}
	if again := m.Survey(q); !reflect.DeepEqual(again, found) {
		t.Error("a survey changed the Map")
	}
}

// A Map that has followed the changes, on trimmed objects, must say what a Sketch of whole ones does.
func TestAWatchAndAListAgree(t *testing.T) {
	traits := []func(*corev1.Pod){
		tolerant, withVolume, needsZoneB, onPort(80), apartBy(corev1.LabelHostname), apartBy(corev1.LabelTopologyZone),
		spreadBy(corev1.LabelTopologyZone), nextTo("ledger"), ofDeployment("web"), withPriority(10), withPriority(-1),
	}
	found := map[Problem]bool{}
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		all := nodes{node("n0", draining), node("n1"), node("n2", inZoneB), node("n3", inZoneB, tainted("gpu", corev1.TaintEffectNoSchedule))}
		m, running := New(), pods{}
		for i := range 16 {
			p := pod(fmt.Sprint("p", i), all[random.IntN(len(all))].Name, fmt.Sprint(100*random.IntN(12), "m"), traits[random.IntN(len(traits))])
			trimmed := p.DeepCopy()
			TrimPod(trimmed)
			m.PodChanged(nil, trimmed, t0)
			m.Survey(Question{})
			if random.IntN(3) == 0 {
				m.PodChanged(trimmed, nil, t0)
			} else {
				running = append(running, p)
			}
		}
		for _, n := range all {
			trimmed := n.DeepCopy()
			TrimNode(trimmed)
			m.NodeChanged(nil, trimmed)
		}
		want := ask("n0", Drain{}, all, running)
		expect(t, fmt.Sprint("seed ", seed), m.Survey(Question{}), want)
		for _, problem := range want {
			found[problem] = true
		}
	}
	if len(found) < 4 {
		t.Errorf("the clusters had only these problems: %v", found)
	}
}

const clusterNodes, drainingNodes, podsPerNode = 500, 50, 25

// largeCluster has 12,500 pods of 100m, in Deployments of 25.
func largeCluster(spare int, changes ...func(*corev1.Pod)) (*Map, Question) {
	m, q := New(), Question{Nodes: map[string]Drain{}}
	for i := range clusterNodes {
		name := fmt.Sprint("node-", i)
		m.NodeChanged(nil, node(name, func(n *corev1.Node) {
			n.Labels[corev1.LabelTopologyZone] = fmt.Sprint(i % 3)
			n.Status.Allocatable[corev1.ResourceCPU] = *resource.NewMilliQuantity(int64(100*(podsPerNode+spare)), resource.DecimalSI)
			n.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("110")
		}))
		if i < drainingNodes {
			q.Nodes[name] = Drain{}
		}
		for j := range podsPerNode {
			p := pod(fmt.Sprint(name, "-", j), name, "100m", ofDeployment(fmt.Sprint("app-", (i*podsPerNode+j)%499)))
			m.PodChanged(nil, changed(p, changes), t0)
		}
	}
	return m, q
}

func BenchmarkSurvey(b *testing.B) {
	for _, drains := range []int{1, drainingNodes} {
		for room, spare := range map[string]int{"roomy": 10, "full": 0} {
			for rules, changes := range map[string][]func(*corev1.Pod){"plain": nil, "constrained": {apartBy(corev1.LabelHostname), spreadBy(corev1.LabelTopologyZone)}} {
				b.Run(fmt.Sprintf("drains=%d/%s/%s", drains, room, rules), func(b *testing.B) {
					m, q := largeCluster(spare, changes...)
					if drains == 1 {
						q.Nodes = map[string]Drain{"node-0": {}}
					}
					for b.Loop() {
						m.Survey(q)
					}
				})
			}
		}
	}
}

func terminating(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{Time: t0} }
