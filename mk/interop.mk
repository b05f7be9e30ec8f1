# Tests against other people's imitations of the clouds. They check the providers
# against something besides our own reading of each cloud's documents.

CONDA.moto_server := moto=5.1.22 python=3.12
GO.ec2-metadata-mock := github.com/aws/amazon-ec2-metadata-mock/cmd/ec2-metadata-mock@v1.13.0

.PHONY: test-interop

test-interop: lab-tools $(TOOLS)/moto_server $(TOOLS)/ec2-metadata-mock ## Test the providers against third parties' mock clouds
	go test -tags interop -count=1 -timeout 10m ./test/interop/...
