apiVersion: unsettle.dev/v1
kind: Scenario
name: never-healthy
steps:
  - apply: {apiVersion: example.com/v1, kind: Site, metadata: {name: shop}, spec: {image: "busybox:1.37", theme: dark}}
  - settle: {}
  - delete: {kind: Site, name: shop}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: meant-to-be-unhealthy
steps:
  - apply: {apiVersion: example.com/v1, kind: Site, metadata: {name: shop}, spec: {image: "busybox:1.37", theme: dark}}
    mayBeRefused: true
  - settle: {}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: healthy-by-a-timer
vars: {HABITS: polls}
steps:
  - apply: {apiVersion: example.com/v1, kind: Site, metadata: {name: shop}, spec: {image: "busybox:1.37", theme: dark}}
  - settle: {}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: dark}, data: {colour: black}}
  - settle: {}
  - delete: {kind: Site, name: shop}
