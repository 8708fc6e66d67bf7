package values

import (
	"regexp"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// mostEveryday bounds the edits that go before all others.
const mostEveryday = 16

// The fields that every user changes, by their names.
var (
	imageField = regexp.MustCompile(`(?i)(image|imageName)$`)
	sizeField  = regexp.MustCompile(`(?i)(replicas|replicaCount|instances|size|members|nodes|count)$`)
	everyday   = regexp.MustCompile(`(?i)(version|tag|resources|storage|capacity|size|enabled?)$|^enable`)
)

// IsOfAnImage reports whether the edit gives a field another image.
func (e Edit) IsOfAnImage() bool {
	_, isText := e.Value.(string)
	return isText && imageField.MatchString(e.Path.Key(0))
}

// IsOfASize reports whether the edit seems to change a number of pods.
func (e Edit) IsOfASize() bool {
	_, isNumber := e.Value.(int64)
	return isNumber && sizeField.MatchString(e.Path.Key(0))
}

// everydayFirst moves to the front one edit of each field that every user changes. Those that need no new block come first.
func everydayFirst(edits []Edit) []Edit {
	var firsts []int
	for _, framed := range []bool{false, true} {
		for i, e := range edits {
			fits := e.IsOfAnImage() || e.IsOfASize() || everyday.MatchString(e.Path.Key(0))
			isFirst := !slices.ContainsFunc(firsts, func(k int) bool { return slices.Equal(edits[k].Path, e.Path) })
			if fits && isFirst && e.Value != nil && !e.Guess && framed == (len(e.Frame) > 0) && len(firsts) < mostEveryday {
				firsts = append(firsts, i)
			}
		}
	}
	ordered := lists.Map(firsts, func(i int) Edit { return edits[i] })
	for i := range ordered {
		ordered[i].Everyday, ordered[i].Rank = true, 0
	}
	for i, e := range edits {
		if !slices.Contains(firsts, i) {
			ordered = append(ordered, e)
		}
	}
	return ordered
}

// KnownBlockIn finds the first of Kubernetes' own types along a path, such as the resources of spec.web.resources.limits.
func KnownBlockIn(path string) (parent, name string, found bool) {
	keys := strings.Split(path, ".")
	for i, key := range keys {
		key, _, _ = strings.Cut(key, "[")
		if i > 0 && slices.ContainsFunc(knownBlocks, func(k known) bool { return k.name.MatchString(key) }) {
			return strings.Join(keys[:i], "."), key, true
		}
	}
	return "", "", false
}
