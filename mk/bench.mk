# ONLY names scenarios or groups: see docs/performance.md.
ONLY ?= compare,features

.PHONY: bench
bench: lab-tools $(TOOLS)/helm ## Time drains on an idle machine (PEER=BINARY, ONLY=compare,features,wide,scale, CHART=FILE)
	go run ./test/bench -only '$(ONLY)' $(if $(PEER),-peer '$(abspath $(PEER))') $(if $(CHART),-chart '$(CHART)')
