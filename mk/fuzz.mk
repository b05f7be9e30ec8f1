# Go fuzzes one function at a time, so each is a target of its own, such as fuzz/internal/record/FuzzRead.

FUZZTIME ?= 2m
FUZZJOBS ?= 1
FUZZ ?= $(shell grep -rE '^func Fuzz' --include='*_test.go' * | sed -E 's|^(.*)/[^/]*:func (Fuzz[[:alnum:]_]*).*|\1/\2|' | sort)

.PHONY: fuzz

# With xargs, because tools.mk turns make's own -j off.
fuzz: ## Fuzz each parser on one core (FUZZTIME=2m, FUZZJOBS=2 for two at once, FUZZ=FOLDER/FUNCTION)
	@printf 'fuzz/%s\n' $(FUZZ) | xargs -n 1 -P $(FUZZJOBS) $(MAKE)

# By default Go spends up to a minute shrinking each input that reaches new code, and tries nothing else meanwhile.
fuzz/%:
	@out=$$(go test ./$(*D) -run '^$$' -fuzz '^$(*F)$$' -fuzztime $(FUZZTIME) -fuzzminimizetime 20x -parallel 1 2>&1) && \
	count=$$(printf '%s\n' "$$out" | sed -n 's/.*execs: \([0-9]*\).*/\1/p' | tail -n 1) && [ "$${count:-0}" -gt 0 ] && \
	printf 'ok   %-50s %9s executions\n' $* "$$count" || { printf 'FAIL %s\n%s\n' $* "$$out"; exit 1; }
