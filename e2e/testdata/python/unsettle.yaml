apiVersion: unsettle.dev/v1
kind: Config
controllers: [{name: signer, command: [python3, controller.py]}]
