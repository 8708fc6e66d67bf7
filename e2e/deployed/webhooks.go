package main

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

func serveWebhooks(server webhook.Server) {
	server.Register("/default", &admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Patched("", webhook.JSONPatchOp{Operation: "add", Path: "/data/defaulted", Value: "true"})
	})})
	validate := &admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, r admission.Request) admission.Response {
		return admission.ValidationResponse(!bytes.Contains(r.Object.Raw, []byte("mischief")), "no mischief")
	})}
	server.Register("/validate", validate)
	server.Register("/late", validate)
	server.Register("/convert", http.HandlerFunc(convert))
}

// convert knows Paints, which have a colour in v1 and a hue in v2.
func convert(w http.ResponseWriter, r *http.Request) {
	var review apiextensionsv1.ConversionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	swaps := [][2]string{{"example.com/v1", "example.com/v2"}, {`"colour"`, `"hue"`}}
	review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, object := range review.Request.Objects {
		for _, swap := range swaps {
			if review.Request.DesiredAPIVersion == swaps[0][0] {
				swap[0], swap[1] = swap[1], swap[0]
			}
			object.Raw = bytes.Replace(object.Raw, []byte(swap[0]), []byte(swap[1]), 1)
		}
		review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, object)
	}
	review.Request = nil
	_ = json.NewEncoder(w).Encode(review) // the API server reports a broken reply
}
