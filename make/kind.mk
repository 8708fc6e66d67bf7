.PHONY: e2e-kind

# KIND_PROVIDER and KIND_IMAGE choose the engine and the node image, and POD_IMAGE the pods' busybox.
e2e-kind: build ## Compare verdicts on real kind with envtest's; needs Docker or podman
	go test ./e2e/kind -count=1 -timeout 3h -ginkgo.timeout 3h -v -ginkgo.v -ginkgo.no-color
