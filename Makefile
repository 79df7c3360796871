.DEFAULT_GOAL := help
.PHONY: help demo migrate test elasticsearch-check redis-check outage-check upgrade-check interop fuzz chaos safeguard-check bench lint release-check down

# The tests that cannot run on the chosen server sets.
comment := \#
comma := ,
sets = $(subst $(comma), ,$(ROWRELAY_SERVERS))
skipped = $(shell grep -hsv '^$(comment)' /dev/null $(sets:%=scripts/environments/%.skip))
# These start a Redis Cluster or sentinels for each test, so `make test` runs them only when ONLY names them.
deployments = redis_cluster:: redis_sentinel:: redis_security::
# The same goes for these, which spend minutes on faults.
outages = named_outages:: chaos::soak::
# The tests that need Elasticsearch itself are ignored on the other sets.
selection = $(if $(filter elasticsearch-%,$(sets)),--include-ignored) $(addprefix --skip ,$(skipped) $(if $(ONLY),,$(deployments) $(outages)))
# The hotel API, outbox, relay and search sink with the relay or the server killed; searches; security.
end_to_end = a_relay_killed killing_the_search_server hotel_api::search:: elasticsearch::

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-20s %s\n", $$1, $$2 }' Makefile

demo: ## Start the servers and Rowrelay, with sample hotels
	@scripts/demo

migrate: ## Create or update the tables on DATABASE_URL, else on the demo's MySQL
	@scripts/migrate

test: ## Run the tests, on servers of its own; takes ROWRELAY_SERVERS=SET and ONLY=NAME
	@command -v chromedriver >/dev/null || { echo "install Chromium and ChromeDriver (in Debian, chromium and chromium-driver)" >&2; exit 1; }
	scripts/with-servers $(or $(ROWRELAY_TEST_STACK),test) cargo test --workspace --locked $(targets) -- --test-threads=4 $(selection) $(ONLY)

elasticsearch-check: ## Run the hotel example, with the relay killed, on each build of Elasticsearch
	unset ROWRELAY_TEST_SEARCH_URL; for version in 7.12 7.17 8.19; do \
		$(MAKE) test ROWRELAY_SERVERS=elasticsearch-$$version targets='--test integration' ONLY='$(end_to_end)' || exit; \
	done

redis-check: ## Run the tests of Sentinel and Cluster, and then the cache's tests on Redis 7.0 and Valkey
	$(MAKE) test targets='--test integration' ONLY='$(deployments)'
	for set in redis-7.0 valkey; do \
		$(MAKE) test ROWRELAY_SERVERS=$$set targets='--test integration' ONLY='cache:: redis_security::' || exit; \
	done

outage-check: ## Check that status names each server and role that is stopped, frozen or slow, and run a short soak
	$(MAKE) test targets='--test integration' ONLY='$(outages)'

upgrade-check: ## Run today's build on what the released build has stored, and on its configs
	scripts/check-upgrade $(ONLY)

interop: ## Run Canal's clients and server, and a Spring listener, with Rowrelay; takes ONLY=NAME
	cargo test --workspace --locked --test interop --no-run
	scripts/with-servers $(or $(ROWRELAY_TEST_STACK),test) cargo test --workspace --locked --test interop -- --test-threads=2 $(ONLY)

fuzz: ## Fuzz the parsers and the views with new random inputs; takes ONLY=parsers|views, CASES=N, SEEDS=N and SEED=N
	$(if $(filter-out parsers views,$(ONLY)),$(error ONLY must be parsers or views))
ifneq ($(ONLY),views)
	PROPTEST_CASES=$(or $(CASES),20000) cargo test --workspace --locked --lib --bins --no-fail-fast -- fuzz::
endif
ifneq ($(ONLY),parsers)
	ROWRELAY_TEST_SEED=$(or $(SEED),$$(date +%s)000) ROWRELAY_TEST_SEEDS=$(or $(SEEDS),$(if $(SEED),1,50)) ROWRELAY_TEST_ROUNDS=60 \
	scripts/with-servers $(or $(ROWRELAY_TEST_STACK),test) \
	cargo test --workspace --locked --test integration -- view_property:: --nocapture
endif

chaos: ## Run the fault soak, on servers of its own; takes TRANSPORT=rabbitmq|direct, REDIS=cluster|sentinel, CLUSTER=1, FULL_DISK=1, FAULTS=500, SEED=N, ONLY=PATTERN and DEBUG=1
	$(if $(filter-out rabbitmq direct,$(TRANSPORT)),$(error TRANSPORT must be rabbitmq or direct))
	$(if $(filter-out cluster sentinel,$(REDIS)),$(error REDIS must be cluster or sentinel))
	$(if $(DEBUG),,cargo build --release --locked --features rowrelay-runtime/failpoints)
	for transport in $(or $(TRANSPORT),rabbitmq $(if $(CLUSTER),,direct)); do \
		ROWRELAY_TEST_FAULTS=$(or $(FAULTS),500) $(if $(SEED),ROWRELAY_TEST_SEED=$(SEED)) \
		$(if $(DEBUG),,ROWRELAY_TEST_BINARY=$(abspath $(or $(CARGO_TARGET_DIR),target))/release/rowrelay) \
		ROWRELAY_TEST_REDIS=$(REDIS) ROWRELAY_TEST_ONLY='$(ONLY)' \
		$(if $(FULL_DISK),scripts/disks run) scripts/with-servers chaos $(if $(CLUSTER),scripts/cluster run) \
		cargo test --workspace --locked --test integration -- overlapping_faults_on_$$transport --nocapture || exit; \
	done

safeguard-check: ## Take out each safeguard in turn, and see that a check then fails; ONLY=NAME picks one
	scripts/with-servers chaos scripts/check-safeguards $(ONLY)

bench: ## Run the benchmarks, on servers of their own; ONLY=NAME picks one, and ONLY=peers, scale or views a group
	scripts/with-servers bench cargo bench --locked --bench bench -- $(ONLY)

lint: ## Run rustfmt, clippy, shellcheck, and the checks of Lua, Java, JavaScript, Python, alert rules and deploy/
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	cargo clippy --workspace --test upgrade --test interop --locked -- -D warnings
	shellcheck --external-sources .ci/run $$(grep -rlE '^#(!.*bash| shellcheck shell=)' scripts)
	scripts/lint-java
	scripts/lint-lua
	scripts/lint-pages
	scripts/lint-python
	scripts/lint-alerts
	scripts/lint-deploy

release-check: ## Install from the packages and from git, and run the hotel example with each
	scripts/check-release

down: ## Stop the demo and all servers; their data stays
	@scripts/down
