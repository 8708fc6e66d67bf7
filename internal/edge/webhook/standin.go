package webhook

import (
	"encoding/json"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A review has what admission and conversion reviews need of a reply, in any version.
type review struct {
	metav1.TypeMeta
	Request *struct {
		UID               string           `json:"uid"`
		DesiredAPIVersion string           `json:"desiredAPIVersion"`
		Objects           []map[string]any `json:"objects"`
	} `json:"request,omitempty"`
	Response struct {
		UID              string           `json:"uid"`
		Allowed          bool             `json:"allowed"`
		ConvertedObjects []map[string]any `json:"convertedObjects,omitempty"`
		Result           *metav1.Status   `json:"result,omitempty"`
	} `json:"response"`
}

// standIn admits anything, and converts by changing only the version.
func standIn(w http.ResponseWriter, r *http.Request) {
	var v review
	decoder := json.NewDecoder(r.Body)
	decoder.UseNumber()
	if decoder.Decode(&v) != nil || v.Request == nil {
		http.Error(w, "want an admission or conversion review", http.StatusBadRequest)
		return
	}
	v.Response.UID, v.Response.Allowed = v.Request.UID, true
	if v.Kind == "ConversionReview" {
		for _, object := range v.Request.Objects {
			object["apiVersion"] = v.Request.DesiredAPIVersion
		}
		v.Response.ConvertedObjects, v.Response.Result = v.Request.Objects, &metav1.Status{Status: metav1.StatusSuccess}
	}
	v.Request = nil
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(v) // the API server reports a broken reply
}
