apiVersion: unsettle.dev/v1
kind: Config
vars: {START_AFTER: 0s, WATCH_AFTER: 0s, BACK_OFF: 5ms, WORKERS: "1"}
controllers:
  - name: subject
    command: [../../../bin/subject]
    args: ["--start-after=${START_AFTER}", "--watch-after=${WATCH_AFTER}", "--back-off=${BACK_OFF}", "--workers=${WORKERS}"]
    isolate: false
