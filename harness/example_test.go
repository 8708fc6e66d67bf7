package harness_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/unsettle-k8s/unsettle/harness"
)

// labeller labels each ConfigMap. Its bug is that it does not try again after an error.
func labeller(mgr manager.Manager) error {
	label := func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		var object corev1.ConfigMap
		if err := mgr.GetClient().Get(ctx, request.NamespacedName, &object); err != nil || object.Namespace == "kube-system" {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		object.Labels = map[string]string{"seen": "true"}
		_ = mgr.GetClient().Update(ctx, &object)
		return reconcile.Result{}, nil
	}
	return ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Complete(reconcile.Func(label))
}

var inProcess = harness.Options{
	InProcess: map[string]func(manager.Manager) error{"labeller": labeller},
	Manifests: []string{}, // it needs no CRD
}

func ExampleLoad() {
	suite, err := harness.Load(inProcess, "testdata/labelled.yaml")
	if err != nil {
		log.Fatal(err)
	}
	defer suite.Close()
	for _, c := range suite.Cases() {
		fmt.Println(c.Name, c.Run(context.Background()).Verdict)
	}
	// Output: testdata/labelled pass
}

func ExampleBuild() {
	suite, err := harness.Build(inProcess, harness.Scenario{
		Name: "update-refused",
		Steps: []harness.Step{
			harness.Inject(harness.Fault{Name: "refused", Match: harness.Match{Verb: "update"}, Do: "reject"}),
			harness.Apply(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}),
		},
		Invariants: []harness.Invariant{{Name: "labelled", Each: "ConfigMap", Eventually: "self.metadata.labels.seen == 'true'"}},
		YAML:       "deadline: 1s",
	})
	if err != nil {
		log.Fatal(err)
	}
	defer suite.Close()
	result := suite.Cases()[0].Run(context.Background())
	fmt.Println(result.Verdict, result.Violations[0].Invariant)
	// Output: violation labelled
}
