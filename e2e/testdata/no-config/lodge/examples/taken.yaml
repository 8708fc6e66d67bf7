{apiVersion: example.com/v1, kind: Room, metadata: {name: taken}, spec: {guest: somebody}}
