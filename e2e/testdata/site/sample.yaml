apiVersion: v1
kind: ConfigMap
metadata: {name: dark}
data: {colour: black}
---
apiVersion: example.com/v1
kind: Site
metadata: {name: shop}
spec: {image: "busybox:1.37", greeting: Welcome, theme: dark}
