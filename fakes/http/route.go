package httpfake

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	wildcard   = regexp.MustCompile(`\*|\{[^{}/]+\}`)
	methodName = regexp.MustCompile(`^[A-Z]*$`)
)

type route struct {
	name, method string
	path         *regexp.Regexp
	response     response
}

// addRoute returns an error that starts with the key at fault.
func (s *Server) addRoute(r Route) error {
	switch {
	case r.Name == "":
		return errors.New("name: required")
	case slices.Contains(s.Ops(), r.Name):
		return fmt.Errorf("name: %q is used twice", r.Name)
	case !methodName.MatchString(r.Method):
		return fmt.Errorf("method: %q is not a method in capitals; leave it out to match any", r.Method)
	case !strings.HasPrefix(r.Path, "/"):
		return fmt.Errorf("path: %q does not start with a slash", r.Path)
	case strings.ContainsAny(wildcard.ReplaceAllString(r.Path, ""), "{}?"):
		return fmt.Errorf("path: %q has a query or a stray brace", r.Path)
	}
	path, err := compilePath(r.Path)
	if err != nil {
		return fmt.Errorf("path: %w", err)
	}
	response, err := r.Reply.render()
	if err != nil {
		return err
	}
	s.routes = append(s.routes, &route{name: r.Name, method: r.Method, path: path, response: response})
	return nil
}

// compilePath makes a group of each {param}.
func compilePath(path string) (*regexp.Regexp, error) {
	wildcards := wildcard.FindAllString(path, -1)
	var expr strings.Builder
	for i, literal := range wildcard.Split(path, -1) {
		expr.WriteString(regexp.QuoteMeta(literal))
		switch {
		case i == len(wildcards):
		case wildcards[i] == "*":
			expr.WriteString(".*")
		default:
			expr.WriteString("([^/]+)")
		}
	}
	return regexp.Compile("^" + expr.String() + "$")
}

func (r *route) match(req *http.Request) (match, bool) {
	groups := r.path.FindStringSubmatch(segmented(req.URL))
	if groups == nil || (r.method != "" && r.method != req.Method) {
		return match{}, false
	}
	m := match{op: r.name, serve: func([]byte) response { return r.response }}
	if len(groups) > 1 {
		m.name = strings.ReplaceAll(groups[len(groups)-1], escapedSlash, "/")
	}
	return m, true
}

const escapedSlash = "%2F"

// segmented decodes a path but for its escaped slashes, which do not end a segment.
func segmented(u *url.URL) string {
	segments := strings.Split(u.EscapedPath(), "/")
	for i, segment := range segments {
		segment, _ = url.PathUnescape(segment) // EscapedPath is always valid
		segments[i] = strings.ReplaceAll(segment, "/", escapedSlash)
	}
	return strings.Join(segments, "/")
}

func (r Reply) render() (response, error) {
	out := response{code: cmp.Or(r.Code, http.StatusOK), header: http.Header{}}
	if out.code < 200 || out.code > 599 {
		return response{}, fmt.Errorf("reply.code: %d is not between 200 and 599", r.Code)
	}
	switch body := r.Body.(type) {
	case nil:
	case string:
		out.body = []byte(body)
		out.header.Set("Content-Type", "text/plain; charset=utf-8")
	default:
		var err error
		if out.body, err = json.Marshal(body); err != nil {
			return response{}, fmt.Errorf("reply.body: %w", err)
		}
		out.header.Set("Content-Type", "application/json")
	}
	for key, value := range r.Headers {
		out.header.Set(key, value)
	}
	return out, nil
}
