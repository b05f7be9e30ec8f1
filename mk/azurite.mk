# Azurite is Microsoft's imitation of Azure Storage. Later versions need Node.js 22.

AZURITE_VERSION := 3.35.0
AZURITE_FOLDER := npm/azurite-$(AZURITE_VERSION)

test-interop: $(TOOLS)/azurite-queue

$(TOOLS)/azurite-queue: .tools/$(AZURITE_FOLDER)/installed
	@mkdir -p $(TOOLS)
	ln -sf ../$(AZURITE_FOLDER)/node_modules/.bin/azurite-queue $@
	@touch $@

.tools/$(AZURITE_FOLDER)/installed:
	@command -v npm >/dev/null || { echo "Azurite needs Node.js and npm" >&2; exit 1; }
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel error azurite@$(AZURITE_VERSION)
	@touch $@
