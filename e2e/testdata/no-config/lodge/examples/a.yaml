{apiVersion: example.com/v1, kind: Room, metadata: {name: a}, spec: {guest: <NAME>}}
