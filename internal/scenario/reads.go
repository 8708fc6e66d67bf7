package scenario

// Kinds names the kinds that the assertion reads.
func (a *Assert) Kinds() (names []string) {
	if a.Expr != nil {
		return a.Expr.Kinds()
	}
	for _, object := range *a.Resource {
		if object.GetAPIVersion() == "" {
			names = append(names, object.GetKind())
		} else {
			names = append(names, object.GetKind()+"."+object.GroupVersionKind().Group)
		}
	}
	return names
}

// Reads returns the kinds that the scenario's checks look up, and a text that has every name which they mention.
func (s *Scenario) Reads() (kinds []string, text string) {
	var exprs []*Expr
	var matches []*Match
	for _, step := range s.Steps {
		switch {
		case step.Assert != nil && step.Assert.Expr == nil:
			kinds, text = append(kinds, step.Assert.Kinds()...), text+step.Assert.Resource.String()
		case step.Assert != nil:
			exprs = append(exprs, step.Assert.Expr)
		case step.Await != nil:
			matches = append(matches, &step.Await.Match)
		case step.Inject != nil:
			matches = append(matches, &step.Inject.Match, step.Inject.After)
		}
	}
	for _, i := range s.Invariants {
		exprs, matches = append(exprs, i.When, i.Always, i.Eventually), append(matches, i.After, i.Never, i.FollowedBy)
	}
	for _, m := range matches {
		if m != nil {
			exprs = append(exprs, m.Where)
		}
	}
	for _, e := range exprs {
		if e != nil {
			kinds, text = append(kinds, e.Kinds()...), text+e.Source
		}
	}
	return kinds, text
}
