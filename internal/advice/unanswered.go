package advice

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// ConfigFollows parts a note's text from its lines of config.
const ConfigFollows = "\n  fakes:\n"

const (
	mostDrafted = 20
	// longestCommand is the length past which a pattern ends in *.
	longestCommand = 120
)

// unanswered notes the calls that no fake had an answer for, with the config that would give them one.
func unanswered(h *history.History) (notes []string) {
	calls := h.Unanswered()
	d := drafts{h: h}
	var asked []string
	for _, r := range calls[:min(len(calls), mostDrafted)] {
		if r.Protocol == history.TLS {
			notes = append(notes, fmt.Sprintf("the controller did not trust the certificate of the fake %s%s; "+
				"have it trust the CA in $SSL_CERT_FILE, which is also ${CERT_DIR}/fakes-ca.crt", r.Fake, strings.TrimSuffix(" at "+r.Address(), " at ")))
		} else {
			asked = append(asked, r.Asked())
			d.add(r)
		}
	}
	if len(asked) == 0 {
		return notes
	}
	what := history.Shorten(asked[0], longestCommand)
	if len(asked) > 1 {
		what += fmt.Sprintf(" and %d more", len(calls)-len(notes)-1)
	}
	return append(notes, "no fake answered "+what+". Add this to the config, and fill in the replies:"+ConfigFollows+d.String())
}

// drafts are the fakes, or the parts of fakes, that a config lacks.
type drafts struct {
	h     *history.History
	fakes []*draft
}

type draft struct {
	name string
	// where is its `hosts` or `pods`, or "" if the config has the fake already.
	where                       string
	ports                       []string
	exec, logs, routes, methods []string
	ops                         []string
}

func (d *drafts) add(r *history.Request) {
	f := d.fakeFor(r)
	switch r.Protocol {
	case history.Exec:
		f.exec = append(f.exec, fmt.Sprintf(`{name: %s, command: %s, stdout: "", exit: 0}`, f.op(commandName(r.Command)), d.quote(commandPattern(r.Command))))
	case history.Logs:
		f.logs = append(f.logs, fmt.Sprintf(`{name: %s, container: %s, stdout: ""}`, f.op(r.Container+"-log"), d.quote(r.Container)))
	case history.GRPC:
		f.methods = append(f.methods, fmt.Sprintf("{name: %s, reply: {}}", d.quote(strings.TrimPrefix(r.Path, "/"))))
	case history.DNS, history.TCP:
		if port := strconv.Itoa(r.Port); r.Port != 0 {
			f.ports = lists.Add(f.ports, port)
		}
	default:
		f.routes = append(f.routes, fmt.Sprintf("{name: %s, method: %s, path: %s, reply: {body: {}}}",
			f.op(r.Method+"-"+path.Base(r.Path)), d.quote(r.Method), d.quote(strings.NewReplacer("{", "*", "}", "*", "?", "*").Replace(r.Path))))
	}
}

func (d *drafts) fakeFor(r *history.Request) *draft {
	f := &draft{name: r.Fake}
	if pod := d.pod(r.Pod); r.Fake == "" && pod != nil {
		f.name, f.where = d.selector(pod)
	} else if r.Fake == "" {
		f.name, f.where = plainName(d.anyRun(r.Host), "service"), "hosts: ["+d.quote(r.Host)+"]"
	}
	for _, other := range d.fakes {
		if other.where == f.where && (f.where != "" || other.name == f.name) {
			return other
		}
	}
	if f.where != "" {
		var taken []string
		for _, other := range d.fakes {
			taken = append(taken, other.name)
		}
		for name := range d.h.Final().Fakes() {
			taken = append(taken, name)
		}
		f.name = unlike(f.name, taken)
	}
	for _, e := range d.h.Entries {
		if q := e.Request; q != nil && q.Fake == f.name {
			f.ops = lists.Add(f.ops, q.Op)
		}
	}
	d.fakes = append(d.fakes, f)
	return f
}

func (d *drafts) pod(id string) *unstructured.Unstructured {
	for _, e := range slices.Backward(d.h.Entries) {
		if r := e.Revision; r != nil && history.Is(r.Object, "Pod") && r.Object.GetNamespace()+"/"+r.Object.GetName() == id {
			return r.Object
		}
	}
	return nil
}

// selector picks a pod and its like in every run.
func (d *drafts) selector(pod *unstructured.Unstructured) (name, where string) {
	for _, key := range []string{"app.kubernetes.io/name", "app"} {
		if value := pod.GetLabels()[key]; value != "" && d.anyRun(value) == value {
			return plainName(value, "pods"), "pods: " + d.quote(key+"="+value)
		}
	}
	name = strings.TrimSuffix(pod.GetGenerateName(), pod.GetLabels()["pod-template-hash"]+"-")
	if name == "" {
		return plainName(d.anyRun(pod.GetName()), "pods"), "pods: " + d.quote(pod.GetName())
	}
	return plainName(d.anyRun(name), "pods"), "pods: " + d.quote(name+"*")
}

// anyRun makes a pattern fit in another run too, where the namespace and the generated names differ.
func (d *drafts) anyRun(pattern string) string {
	if d.h.Namespace != "" {
		pattern = strings.ReplaceAll(pattern, d.h.Namespace, "*")
	}
	for _, e := range d.h.Entries {
		if r := e.Revision; r != nil && isGenerated(r.Object) {
			pattern = strings.ReplaceAll(pattern, r.Object.GetName(), r.Object.GetGenerateName()+"*")
		}
	}
	return strings.ReplaceAll(pattern, "**", "*")
}

// isGenerated is false for a StatefulSet's pod, which has a generateName too, but is named by its number.
func isGenerated(object *unstructured.Unstructured) bool {
	const randomLetters = 5
	prefix := object.GetGenerateName()
	return prefix != "" && len(object.GetName()) == len(prefix)+randomLetters
}

// quote writes a pattern for YAML, in which ${ would begin a variable.
func (d *drafts) quote(pattern string) string {
	return strconv.Quote(strings.ReplaceAll(d.anyRun(pattern), "${", "$*"))
}

// commandPattern cuts between words, as half a secret would not be known for one.
func commandPattern(command []string) string {
	text := strings.Join(command, " ")
	if len(text) <= longestCommand {
		return text
	}
	return text[:max(0, strings.LastIndexAny(text[:longestCommand], " \n"))] + "*"
}

func commandName(command []string) string {
	if len(command) == 0 {
		return ""
	}
	return path.Base(command[0])
}

var notPlain = regexp.MustCompile(`[^a-z0-9]+`)

func plainName(text, otherwise string) string {
	name := strings.Trim(notPlain.ReplaceAllString(strings.ToLower(text), "-"), "-")
	return cmp.Or(name, otherwise)
}

func unlike(name string, taken []string) string {
	unique := name
	for n := 2; slices.Contains(taken, unique); n++ {
		unique = name + "-" + strconv.Itoa(n)
	}
	return unique
}

func (f *draft) op(text string) string {
	f.ops = append(f.ops, unlike(plainName(text, "call"), f.ops))
	return f.ops[len(f.ops)-1]
}

func (d *drafts) String() string {
	var lines []string
	list := func(indent, key string, items []string) {
		if len(items) > 0 {
			lines = append(lines, indent+key+":")
		}
		for _, item := range items {
			lines = append(lines, indent+"  - "+item)
		}
	}
	for _, f := range d.fakes {
		if f.where == "" {
			lines = append(lines, "    - name: "+f.name+"  # add to the fake that you have")
		} else {
			lines = append(lines, "    - name: "+f.name, "      "+f.where)
		}
		list("      ", "exec", f.exec)
		list("      ", "logs", f.logs)
		if len(f.routes) > 0 {
			lines = append(lines, "      http:")
			list("        ", "routes", f.routes)
		} else if len(f.ports) > 0 || len(f.exec)+len(f.logs)+len(f.methods) == 0 {
			lines = append(lines, `      http: {routes: [{name: any, path: "/*", reply: {body: {}}}]}  # if it is not HTTP`+onPorts(f.ports)+", write grpc or program")
		}
		if len(f.methods) > 0 {
			lines = append(lines, "      grpc:", "        descriptors: api.protoset  # protoc --include_imports -o api.protoset *.proto")
			list("        ", "methods", f.methods)
		}
	}
	return strings.Join(lines, "\n")
}

func onPorts(ports []string) string {
	if len(ports) == 0 {
		return ""
	}
	return " on port " + strings.Join(ports, ", ")
}
