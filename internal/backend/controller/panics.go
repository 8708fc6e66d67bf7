package controller

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
)

var (
	// recovered fits the messages of controller-runtime, client-go and net/http. A recovered panic leaves no other trace.
	recovered = regexp.MustCompile(`^(Observed a panic($|[:"\t]| in reconciler| +\{| +"?\w+"?[=:])|http2?: panic serving )`)
	// recoveredError fits the error that controller-runtime makes of a panic.
	recoveredError = regexp.MustCompile(`^panic: (?s:.*) \[recovered\]$`)

	// header fits what a text logger puts before the message: the time, the level, its own name and the caller.
	header = regexp.MustCompile(`^(?:` + strings.Join([]string{
		`[IWEF]\d{4} [\d:.]+ +\d+ \S+\] `,                                    // klog
		`\[?[\w-]+\]? \d{4}/\d\d/\d\d `,                                      // the standard logger, with a prefix
		`\[?\d[\d:./TZ+eAPM-]*\]?\s+`,                                        // a date or a time
		`\[?(?:DEBUG|INFO|WARN(?:ING)?|ERROR|ERRO?|INF)\]?:?(?:\[\d+\])?\s+`, // a level
		`\S+\.go:\d+:?(?: >)?\s+`,                                            // a caller
		`[\w./-]+\t`,                                                         // a column of zap's
	}, "|") + `)*`)
	lowLevel = regexp.MustCompile(`^I\d{4} |(?i)(^|[\s\[])(info|debug|inf)($|[\s\]\[])`)
	// field fits key=value, "key"="value" and "key": "value", and takes a quoted value whole.
	field  = regexp.MustCompile(`"?(\w+)"?(?:=|: ?)("(?:[^"\\]|\\.)*"?|[^\s"{,]*)`)
	logfmt = regexp.MustCompile(`^(\S* )?"?\w+"?=`)
	colour = regexp.MustCompile("\x1b\\[[\\d;]*m")
)

// A record is a line of a log, taken apart.
type record struct{ level, message, err, panic, stack string }

// reportsPanic reports whether a line tells of a panic that the program itself has survived. Such words
// count only as the start of its own message, and not inside one, or in a field, where they are quoted.
func reportsPanic(line string) bool {
	if !strings.Contains(line, "panic") {
		return false
	}
	r := parseRecord(colour.ReplaceAllString(line, ""))
	if strings.HasPrefix(r.message, "Observed") && !strings.Contains(r.message, "in reconciler") && lowLevel.MatchString(r.level) {
		return false // the libraries log it as an error
	}
	return recovered.MatchString(r.message) ||
		strings.HasPrefix(r.message, "Reconciler error") && recoveredError.MatchString(r.err)
}

// describePanic takes the panic's value out of a structured line.
func describePanic(line string) string {
	r := parseRecord(colour.ReplaceAllString(line, ""))
	if r.panic != "" && r.stack != "" {
		return r.panic
	}
	if value, found := strings.CutPrefix(r.message, "Observed a panic in reconciler: "); found && strings.HasPrefix(line, "{") {
		return value
	}
	return line
}

func parseRecord(line string) record {
	head := header.FindString(line)
	rest := line[len(head):]
	fields := map[string]string{}
	for _, match := range field.FindAllStringSubmatch(rest, -1) {
		key, value := match[1], match[2]
		if json.Unmarshal([]byte(value), &value) != nil { // a bare word, or cut short by the limit on a line
			value = strings.Trim(value, `"`)
		}
		fields[key] = cmp.Or(fields[key], value)
	}
	r := record{level: head, message: strings.TrimPrefix(rest, `"`), err: cmp.Or(fields["error"], fields["err"]), panic: fields["panic"], stack: fields["stacktrace"]}
	if head == "" && strings.HasPrefix(rest, "{") || logfmt.MatchString(rest) && fields["msg"] != "" {
		r.level, r.message = cmp.Or(fields["level"], fields["severity"]), cmp.Or(fields["msg"], fields["message"])
	}
	return r
}
