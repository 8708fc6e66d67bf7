package main

import (
	"context"
	"encoding/json"
	"net/http"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// sections makes a ConfigMap for each name that the service at $SECTIONS lists. It asks only until the Site is published.
func (r *reconciler) sections(ctx context.Context, site *Site) error {
	url := os.Getenv("SECTIONS")
	if url == "" || site.Status.Published {
		return nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	var names []string
	if err := json.NewDecoder(reply.Body).Decode(&names); err != nil {
		return err
	}
	for _, name := range names {
		section := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: name}}
		if err := ctrl.SetControllerReference(site, section, r.Scheme()); err != nil {
			return err
		}
		if err := r.Create(ctx, section); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}
