// Package api defines ServiceInstance and ClusterServiceBroker, with
// service-catalog's group and field names.
//
// +kubebuilder:object:generate=true
package api

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object paths=.

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// AddToScheme registers the types of this package.
func AddToScheme(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: "servicecatalog.k8s.io", Version: "v1beta1"}
	scheme.AddKnownTypes(version,
		&ServiceInstance{}, &ServiceInstanceList{}, &ClusterServiceBroker{}, &ClusterServiceBrokerList{})
	metav1.AddToGroupVersion(scheme, version)
}

// ServiceInstance is something that a broker provides, such as a database.
//
// +kubebuilder:object:root=true
type ServiceInstance struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   InstanceSpec   `json:"spec"`
	Status InstanceStatus `json:"status,omitzero"`
}

// ServiceInstanceList is a list of ServiceInstances.
//
// +kubebuilder:object:root=true
type ServiceInstanceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []ServiceInstance `json:"items"`
}

// InstanceSpec names a service and a plan from a broker's catalog.
type InstanceSpec struct {
	ClassName string `json:"clusterServiceClassExternalName"`
	PlanName  string `json:"clusterServicePlanExternalName"`
	// ExternalID is the instance's id at the broker. It defaults to the object's UID.
	ExternalID string                `json:"externalID,omitempty"`
	Parameters *runtime.RawExtension `json:"parameters,omitempty"`
}

// InstanceStatus is all that the controller remembers across a restart.
type InstanceStatus struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// CurrentOperation stays Provision during orphan mitigation.
	CurrentOperation   Operation    `json:"currentOperation,omitempty"`
	OperationStartTime *metav1.Time `json:"operationStartTime,omitempty"`
	AsyncOpInProgress  bool         `json:"asyncOpInProgress"`
	// LastOperation is the broker's key for the operation being polled.
	LastOperation string `json:"lastOperation,omitempty"`
	// OrphanMitigationInProgress means that a DELETE is needed, even after the controller has given up.
	OrphanMitigationInProgress bool `json:"orphanMitigationInProgress"`

	// InProgressProperties are being sent. ExternalProperties were last confirmed.
	InProgressProperties *Properties `json:"inProgressProperties,omitempty"`
	ExternalProperties   *Properties `json:"externalProperties,omitempty"`

	ProvisionStatus   ProvisionStatus   `json:"provisionStatus"`
	DeprovisionStatus DeprovisionStatus `json:"deprovisionStatus"`

	// ObservedGeneration was last taken up. ReconciledGeneration last succeeded.
	ObservedGeneration   int64 `json:"observedGeneration"`
	ReconciledGeneration int64 `json:"reconciledGeneration"`
}

// Properties are a spec as the broker is told it.
type Properties struct {
	PlanName   string                `json:"clusterServicePlanExternalName"`
	PlanID     string                `json:"clusterServicePlanExternalID"`
	Parameters *runtime.RawExtension `json:"parameters,omitempty"`
}

// Operation is what the controller is asking of the broker.
type Operation string

// The operations.
const (
	Provision   Operation = "Provision"
	Update      Operation = "Update"
	Deprovision Operation = "Deprovision"
)

// ProvisionStatus says whether the broker has confirmed the instance.
type ProvisionStatus string

// The provision statuses. It is empty until a first attempt has ended.
const (
	Provisioned    ProvisionStatus = "Provisioned"
	NotProvisioned ProvisionStatus = "NotProvisioned"
)

// DeprovisionStatus says whether deleting the object has to call the broker.
type DeprovisionStatus string

// The deprovision statuses.
const (
	DeprovisionNotRequired DeprovisionStatus = "NotRequired"
	DeprovisionRequired    DeprovisionStatus = "Required"
	DeprovisionSucceeded   DeprovisionStatus = "Succeeded"
	DeprovisionFailed      DeprovisionStatus = "Failed"
)

// The condition types. A broker has only the first.
const (
	ConditionReady            = "Ready"
	ConditionFailed           = "Failed"
	ConditionOrphanMitigation = "OrphanMitigation"
)
