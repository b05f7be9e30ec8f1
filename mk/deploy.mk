# Checks of what is deployed beside the chart, and the generated reference. None reaches a cloud.

# The providers come with OpenTofu, so that `tofu init` needs no registry. They take 2 GB.
CONDA.tofu := opentofu=1.11.5 terraform-provider-aws=6.46.0 terraform-provider-google=7.33.0 terraform-provider-azurerm=4.74.0

# conda-forge's prometheus has no promtool, and its cfn-lint 1.46 and 1.47 do not start.
PROMTOOL ?= $(shell command -v promtool || echo $(TOOLS)/promtool)
CFN_LINT ?= cfn-lint

.PHONY: check-deploy check-terraform check-cloudformation check-alerts docs

check-deploy: check-terraform check-cloudformation ## Check the Terraform modules and CloudFormation templates

# In a copy, so that no lock file for one platform lands in a module.
check-terraform: $(TOOLS)/tofu
	$(TOOLS)/tofu fmt -check -diff -recursive deploy/terraform
	@set -e; tofu=$$(readlink -f $(TOOLS)/tofu); copy=$$(mktemp -d); trap 'rm -rf "$$copy"' EXIT; \
	cp -R deploy/terraform/. "$$copy"; mkdir "$$copy/plugins"; \
	cp -Rs "$${tofu%/bin/tofu}/plugins/registry.terraform.io" "$$copy/plugins/registry.opentofu.org"; \
	for cloud in aws gcp azure; do \
		echo "deploy/terraform/$$cloud"; cd "$$copy/$$cloud"; \
		"$$tofu" init -plugin-dir=../plugins >/dev/null; "$$tofu" validate; "$$tofu" test; \
	done

check-cloudformation:
	@command -v $(CFN_LINT) >/dev/null || { echo "cfn-lint is needed: pip install cfn-lint" >&2; exit 1; }
	$(CFN_LINT) deploy/cloudformation/*.yaml

check-alerts: ## Check and test the alert rules with promtool
	@command -v $(PROMTOOL) >/dev/null || tools/promtool
	$(PROMTOOL) check rules charts/lastcall/files/alerts.yaml
	$(PROMTOOL) test rules test/monitoring/alerts_test.yaml

docs: ## Rewrite docs/configuration.md from the daemons' flags
	go test -count=1 ./test/reference -update
