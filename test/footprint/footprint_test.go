// Package footprint_test guards the size of the program that runs on every node.
package footprint_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// One reachable lookup of a method by name, as in text/template's Execute or a cobra
// help template, makes the linker keep every exported method. That doubles the agent.
func TestTheLinkerCanDropTheAgentsUnusedMethods(t *testing.T) {
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-dumpdep", "-o", filepath.Join(t.TempDir(), "agent"), "../../cmd/lastcall-agent")
	out, err := build.CombinedOutput()
	if err != nil || !strings.Contains(string(out), " -> ") {
		t.Fatalf("no dependency graph: %v\n%.2000s", err, out)
	}
	for edge := range strings.Lines(string(out)) {
		if strings.Contains(edge, "<ReflectMethod>") {
			t.Fatalf("the agent looks methods up by name: %s", edge)
		}
	}
}
