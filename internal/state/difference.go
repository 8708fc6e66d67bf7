package state

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// A Difference is one fact on which a state departs from what was expected.
type Difference struct {
	Key        string
	Have, Want any
}

// Object is the label in the key.
func (d Difference) Object() string {
	object, _ := Split(d.Key)
	return object
}

// Path is the field in the key, or "" if the whole object differs.
func (d Difference) Path() string {
	_, path := Split(d.Key)
	return path
}

// Kind is that of the object, or "fakes.NAME".
func (d Difference) Kind() string {
	kind, _, _ := strings.Cut(Bare(d.Object()), "/")
	return kind
}

// General is the key without its object's name. In a status, which may keep a list of what has happened, it stands for all the items of a list.
func (d Difference) General() string {
	if d.InStatus() && !strings.Contains(d.Path(), "conditions[") {
		return d.Kind() + " " + history.WithoutItems(d.Path())
	}
	return d.Kind() + " " + d.Path()
}

// InStatus reports whether the field is in a status.
func (d Difference) InStatus() bool { return strings.HasPrefix(d.Path(), "status") }

// InFake reports whether the field is in a fake's state.
func (d Difference) InFake() bool { return strings.HasPrefix(d.Key, "fakes.") }

// IsCount reports whether it is about how often the object was created or deleted.
func (d Difference) IsCount() bool { return d.Path() == TimesCreated || d.Path() == TimesDeleted }

// IsExcess reports whether the object was created or deleted too often, which nothing can take back.
func (d Difference) IsExcess() bool { return d.IsCount() && count(d.Have) > count(d.Want) }

// IsSpelling reports whether one side is only how Go writes the other as a quantity, such as 1Gi for 1024Mi.
func (d Difference) IsSpelling() bool {
	spells := func(a, b any) bool {
		quantity, err := resource.ParseQuantity(fmt.Sprint(a))
		return err == nil && quantity.String() == b
	}
	return spells(d.Have, d.Want) || spells(d.Want, d.Have)
}

// topLevels fits the first two levels of a path, which in a pod template begin at the pod's spec.
var topLevels = regexp.MustCompile(`^(spec\.template\.spec\.|spec\.template\.)?[^.\[]*(\[.*?\])?(\.[^.\[]+(\[.*?\])?)?`)

// Field is the top of the path, as one bug seldom spoils only one leaf.
func (d Difference) Field() string {
	field := topLevels.FindString(d.Path())
	if strings.Contains(field, "conditions[") {
		return field
	}
	return history.WithoutItems(field)
}

func (d Difference) String() string {
	switch {
	case d.Path() == "" && d.Have == nil:
		return d.Key + " is missing"
	case d.Path() == "":
		return d.Key + " exists, and should not"
	case d.IsCount():
		return fmt.Sprintf("the controller %s %s %d times, want %d", strings.TrimPrefix(d.Path(), "times "), d.Object(), count(d.Have), count(d.Want))
	}
	return fmt.Sprintf("%s is %s, want %s%s", d.Key, history.Show(d.Have), history.Show(d.Want), history.Parting(d.Have, d.Want))
}

// Against words the difference from another run, such as "a fresh Site".
func (d Difference) Against(other string) string {
	_, isSecret := d.Have.(Secret)
	switch {
	case d.Path() == "" && d.Have == nil:
		return fmt.Sprintf("%s is missing, though %s has it", d.Key, other)
	case d.Path() == "":
		return fmt.Sprintf("%s is there, though %s has none", d.Key, other)
	case isSecret && d.Want != nil, showFact(d.Have) == showFact(d.Want):
		return fmt.Sprintf("%s has another value than for %s", d.Key, other)
	}
	return fmt.Sprintf("%s is %s, though it is %s for %s", d.Key, showFact(d.Have), showFact(d.Want), other)
}

func showFact(value any) string {
	if value == nil {
		return "unset or zero"
	}
	return history.Show(value)
}

func count(value any) int64 {
	n, _ := value.(int64)
	return n
}
