package project

import "strings"

// Webhooks names the webhooks that the controllers serve. A conversion webhook has the name of its CRD.
func (p *Project) Webhooks() (names []string) {
	for _, object := range p.Objects {
		for _, h := range hooksIn(object) {
			if h.route.Service != "" {
				names = append(names, h.name[strings.LastIndex(h.name, " ")+1:])
			}
		}
	}
	return names
}
