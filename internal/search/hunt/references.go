package hunt

import (
	"encoding/base64"
	"maps"
	"regexp"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// referenceKinds fit the fields, or the blocks with a name in them, that refer to Kubernetes' own kinds.
var referenceKinds = []struct {
	name   *regexp.Regexp
	object scenario.Object
}{
	{regexp.MustCompile(`(?i)secret(Key)?(Name|Ref|Selector)?s?$`), newObject("Secret", "extra", object{"stringData": object{"username": "someone", "password": "made-up-by-unsettle"}})},
	{regexp.MustCompile(`(?i)configMap(Key)?(Name|Ref|Selector)?s?$`), newObject("ConfigMap", "extra", object{"data": object{"password": "example"}})},
	{regexp.MustCompile(`(?i)serviceAccount(Name|Ref)?$`), newObject("ServiceAccount", "extra", nil)},
}

// references returns names for a field that refers to an object, each with that object.
func (v *vocabulary) references(s slot, have string) []choice {
	for _, o := range v.objects {
		if o.GetName() == have && !isKey(s.path) || o.GetName() == have && !scenario.IsCustom(o.Unstructured) && s.path.key(1) != "containers" {
			other := edited(o, edit{path: path{"metadata", "name"}, value: have + "-2"})
			if change, ok := changeOfData(other); ok {
				other = edited(other, change)
			}
			return []choice{{value: other.GetName(), needs: scenario.Objects{other}}}
		}
	}
	name := s.path.key(0)
	if name == "name" || name == "key" {
		name = s.path.key(1)
	}
	for _, kind := range referenceKinds {
		switch {
		case !kind.name.MatchString(name) || have != "":
		case s.path.key(0) == "key":
			return guesses("password")
		default:
			return []choice{{value: "extra", guess: kind.object.GetKind() != "ServiceAccount", needs: scenario.Objects{kind.object}}}
		}
	}
	return nil
}

// changeOfData returns an edit to the first value in a Secret or a ConfigMap that is a plain word.
func changeOfData(o scenario.Object) (edit, bool) {
	for _, field := range []string{"stringData", "data"} {
		data, _ := o.Object[field].(object)
		for _, key := range slices.Sorted(maps.Keys(data)) {
			value, _ := data[key].(string)
			if field == "data" && o.GetKind() == "Secret" {
				plain, err := base64.StdEncoding.DecodeString(value)
				if err == nil && plainWord.Match(plain) {
					return edit{path: path{field, key}, value: base64.StdEncoding.EncodeToString([]byte(bumped(string(plain))))}, true
				}
			} else if plainWord.MatchString(value) {
				return edit{path: path{field, key}, value: bumped(value)}, true
			}
		}
	}
	return edit{}, false
}

var plainWord = regexp.MustCompile(`^[\w =!@#-]+$`)
