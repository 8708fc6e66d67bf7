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

// Unanswered notes the calls that no fake had an answer for, with the config that would give them one.
func Unanswered(h *history.History) []string {
	return notesOn(h, h.Unanswered())
}

// HalfAlive says that a controller was hunted though some of its calls got no answer.
func HalfAlive(h *history.History, calls []*history.Request) string {
	const warning = "the controller was only half alive, and what it does with an answer was not hunted: "
	return warning + strings.Join(notesOn(h, calls), "\n  ")
}

func notesOn(h *history.History, calls []*history.Request) (notes []string) {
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
	where string
	// connection is the one that tells most of those that carried no request.
	connection                  *history.Request
	exec, logs, routes, methods []string
	ops                         []string
}

func (d *drafts) add(r *history.Request) {
	f := d.fakeFor(r)
	switch r.Protocol {
	case history.Exec:
		f.exec = f.withRule(f.exec, commandName(r.Command), fmt.Sprintf(`command: %s, stdout: "", exit: 0`, d.quote(commandPattern(r.Command))))
	case history.Logs:
		f.logs = f.withRule(f.logs, r.Container+"-log", fmt.Sprintf(`container: %s, stdout: ""`, d.quote(r.Container)))
	case history.GRPC:
		f.methods = lists.Add(f.methods, fmt.Sprintf("{name: %s, reply: {}}", d.quote(strings.TrimPrefix(r.Path, "/"))))
	case history.DNS, history.TCP:
		if f.connection == nil || f.connection.Spoke == "" && r.Port != 0 {
			f.connection = r
		}
	default:
		pattern := strings.NewReplacer("{", "*", "}", "*", "?", "*").Replace(r.Path)
		f.routes = f.withRule(f.routes, r.Method+"-"+path.Base(r.Path), fmt.Sprintf("method: %s, path: %s, reply: {body: {}}", d.quote(r.Method), d.quote(pattern)))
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

// selector picks a pod and its like in every run and, if a label allows that, for an object of any name.
func (d *drafts) selector(pod *unstructured.Unstructured) (name, where string) {
	labels := pod.GetLabels()
	keys := lists.Keep(applicationLabels, func(key string) bool { return labels[key] != "" && d.anyRun(labels[key]) == labels[key] })
	general := lists.Drop(keys, func(key string) bool { return d.namesAnInput(labels[key]) })
	if key := cmp.Or(append(general, keys...)...); key != "" {
		return plainName(labels[key], "pods"), "pods: " + d.quote(key+"="+labels[key])
	}
	name = strings.TrimSuffix(pod.GetGenerateName(), pod.GetLabels()["pod-template-hash"]+"-")
	if name == "" {
		return plainName(d.anyRun(pod.GetName()), "pods"), "pods: " + d.quote(pod.GetName())
	}
	return plainName(d.anyRun(name), "pods"), "pods: " + d.quote(name+"*")
}

var applicationLabels = []string{"app.kubernetes.io/name", "app", "app.kubernetes.io/component", "app.kubernetes.io/part-of"}

func (d *drafts) namesAnInput(text string) bool {
	return slices.ContainsFunc(d.h.Entries, func(e history.Entry) bool {
		return e.Revision != nil && e.Revision.Author == history.User && strings.Contains(text, e.Revision.Object.GetName())
	})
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

// withRule adds one that a list lacks. The same call to two pods needs only one.
func (f *draft) withRule(rules []string, name, keys string) []string {
	end := ", " + keys + "}"
	if slices.ContainsFunc(rules, func(rule string) bool { return strings.HasSuffix(rule, end) }) {
		return rules
	}
	name = unlike(plainName(name, "call"), f.ops)
	f.ops = append(f.ops, name)
	return append(rules, "{name: "+name+end)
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
		list("      ", "http", f.routes)
		if c := f.connection; c != nil && (c.Spoke != "" || len(f.routes)+len(f.methods) == 0) {
			lines = append(lines, "      "+serverFor(c, f))
		}
		if len(f.methods) > 0 {
			lines = append(lines, "      grpc:", "        descriptors: api.protoset  # protoc --include_imports -o api.protoset *.proto")
			list("        ", "methods", f.methods)
		}
	}
	return strings.Join(lines, "\n")
}

// serverFor is the line that would answer a connection, going by what was said on it.
func serverFor(c *history.Request, f *draft) string {
	port, perPod := "$(PORT)", ""
	if c.Pod != "" {
		port, perPod = strconv.Itoa(c.Port), ", perPod: true"
	}
	program := func(command, comment string) string {
		line := fmt.Sprintf("program: {command: [%s]%s}  # %s", command, perPod, comment)
		if f.where == "" || len(f.routes)+len(f.methods) > 0 {
			return fmt.Sprintf("# and first, in a fake of its own with `ports: [%d]`, %s", c.Port, line)
		}
		return line
	}
	const anyHTTP = `http: [{name: any, path: "/*", reply: {body: {}}}]`
	switch {
	case c.Spoke == history.SpokeRedis:
		return program(`redis-server, --port, "`+port+`", --dir, $(HOME)`, "it spoke Redis's protocol")
	case c.Spoke == history.SpokeTLS && len(f.routes) == 0:
		return anyHTTP + "  # it spoke TLS; if what is within is not HTTP, write program"
	case c.Spoke != "":
		return program("YOUR-SERVER", fmt.Sprintf("it spoke a %s protocol; start a server of that on port %s", c.Spoke, port))
	case c.Pod != "":
		return program("YOUR-SERVER", "it connected and said nothing, as to MySQL or in a probe; start a server on port "+port)
	}
	return anyHTTP + "  # it got no connection, so its protocol is not known; if that is not HTTP, write grpc or program"
}
