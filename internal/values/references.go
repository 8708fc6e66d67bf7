package values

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
	{regexp.MustCompile(`(?i)secret(Key)?(Name|Ref|Selector)?s?$`), NewObject("Secret", "extra", object{"stringData": object{"username": "someone", "password": "made-up-by-unsettle"}})},
	{regexp.MustCompile(`(?i)configMap(Key)?(Name|Ref|Selector)?s?$`), NewObject("ConfigMap", "extra", object{"data": object{"password": "example"}})},
	{regexp.MustCompile(`(?i)serviceAccount(Name|Ref)?$`), NewObject("ServiceAccount", "extra", nil)},
}

// references returns names for a field that refers to an object, each with that object.
func (v *vocabulary) references(s slot, have string) []choice {
	for _, o := range v.objects {
		if o.GetName() == have && !isKey(s.path) || o.GetName() == have && !scenario.IsCustom(o.Unstructured) && s.path.Key(1) != "containers" {
			other := Edited(o, Edit{Path: Name, Value: have + "-2"})
			if change, ok := ChangeOfData(other); ok {
				other = Edited(other, change)
			}
			return []choice{{value: other.GetName(), needs: scenario.Objects{other}}}
		}
	}
	name := s.path.Key(0)
	if name == "name" || name == "key" {
		name = s.path.Key(1)
	}
	for _, kind := range referenceKinds {
		switch {
		case !kind.name.MatchString(name) || have != "":
		case s.path.Key(0) == "key":
			return guesses("password")
		default:
			return []choice{{value: "extra", guess: kind.object.GetKind() != "ServiceAccount", needs: scenario.Objects{kind.object}}}
		}
	}
	return nil
}

// ChangeOfData returns an edit to the first value in a Secret or a ConfigMap that is a plain word.
func ChangeOfData(o scenario.Object) (Edit, bool) {
	for _, field := range []string{"stringData", "data"} {
		data, _ := o.Object[field].(object)
		for _, key := range slices.Sorted(maps.Keys(data)) {
			value, _ := data[key].(string)
			if field == "data" && o.GetKind() == "Secret" {
				plain, err := base64.StdEncoding.DecodeString(value)
				if err == nil && plainWord.Match(plain) {
					return Edit{Path: Path{field, key}, Value: base64.StdEncoding.EncodeToString([]byte(bumped(string(plain))))}, true
				}
			} else if plainWord.MatchString(value) {
				return Edit{Path: Path{field, key}, Value: bumped(value)}, true
			}
		}
	}
	return Edit{}, false
}

var plainWord = regexp.MustCompile(`^[\w =!@#-]+$`)
