# The stories on a real kubelet, in a QEMU guest. docs/real-kubelet.md explains them.

VM := .tools/vm
CONDA.kubelet := $(CONDA.kube-apiserver)

.PHONY: test-vm vm-guest

test-vm: lab-tools $(TOOLS)/helm vm-guest ## Test on a real kubelet under QEMU (RUN=Spot for one story)
	go test -tags vm -count=1 -v -timeout 60m -run '$(RUN)' ./test/vm

# The version is fixed so that a commit which changes no program leaves the disk as it is.
vm-guest: $(TOOLS)/kubelet
	@test/vm/guest/build --check
	@GOFLAGS="$$(go env GOFLAGS) -buildvcs=false" $(MAKE) image ARCHES=amd64 DIST=$(VM)/dist IMAGE=localhost/lastcall VERSION=vm
	CGO_ENABLED=0 GOOS=linux GOARCH=amd64 go build -buildvcs=false -o $(VM)/app ./test/app
	@test/vm/guest/build $(VM) $(TOOLS)/kubelet $(VM)/app $(VM)/dist/lastcall-image.tar
