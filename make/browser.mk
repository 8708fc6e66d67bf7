.PHONY: e2e-browser bench-report

e2e-browser: build ## Open real reports in headless Chromium, from PATH or $CHROMIUM
	go test ./e2e/browser -count=1 -timeout 15m -v

bench-report: ## Measure how big reports get, and how fast they open in Chromium
	go test ./e2e/browser -run '^$$' -bench . -benchtime 1x -timeout 15m
	go test ./internal/report -run '^$$' -bench .
