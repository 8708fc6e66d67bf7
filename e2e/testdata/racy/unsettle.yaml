apiVersion: unsettle.dev/v1
kind: Config
controllers: [{name: racy, build: ., race: true, args: [../../../bin/subject]}]
