# What the cluster has before any run. Left to itself, the controller would reconcile this Site.
{apiVersion: example.com/v1, kind: Site, metadata: {name: shop, namespace: default}, spec: {image: busybox}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: default}, stringData: {password: their-own}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: navy, namespace: default}, data: {colour: blue}}
