package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterServiceBroker registers an Open Service Broker.
//
// +kubebuilder:object:root=true
type ClusterServiceBroker struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   BrokerSpec   `json:"spec"`
	Status BrokerStatus `json:"status,omitzero"`
}

// ClusterServiceBrokerList is a list of ClusterServiceBrokers.
//
// +kubebuilder:object:root=true
type ClusterServiceBrokerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []ClusterServiceBroker `json:"items"`
}

// BrokerSpec says how to reach a broker.
type BrokerSpec struct {
	URL      string    `json:"url"`
	AuthInfo *AuthInfo `json:"authInfo,omitempty"`
}

// AuthInfo says how to authenticate.
type AuthInfo struct {
	Basic *BasicAuth `json:"basic,omitempty"`
}

// BasicAuth refers to a Secret with the keys username and password.
type BasicAuth struct {
	SecretRef SecretRef `json:"secretRef"`
}

// SecretRef names a Secret.
type SecretRef struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// BrokerStatus is Ready once the catalog has been fetched.
type BrokerStatus struct {
	Conditions           []metav1.Condition `json:"conditions,omitempty"`
	ReconciledGeneration int64              `json:"reconciledGeneration"`
}
