package harness

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"github.com/unsettle-k8s/unsettle/internal/backend/assets"
	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/edge/proxy"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// The Service that kubebuilder's webhooks name. With no manifest of it, calls go to the controller.
const webhookNamespace, webhookService = "system", "webhook-service"

// backendOf says where runs are to be made. It changes nothing in the environment.
func backendOf(options Options) (backend runner.Backend, err error) {
	env := cmp.Or(options.Environment, &envtest.Environment{})
	if *cmp.Or(env.UseExistingCluster, new(cluster.UseExisting())) {
		backend.Real, err = existingCluster(options, env)
		return backend, err
	}
	server := *cmp.Or(env.ControlPlane.APIServer, &envtest.APIServer{})
	backend.Binaries = assets.Given{APIServer: server.Path, Dir: env.BinaryAssetsDirectory}
	if env.DownloadBinaryAssets && server.Path == "" {
		backend.Binaries.Release = strings.TrimPrefix(env.DownloadBinaryAssetsVersion, "v")
	}
	if etcd := env.ControlPlane.Etcd; etcd != nil && env.Config == nil { // Start fills in whatever it found
		backend.Binaries.Etcd = etcd.Path
	}
	for _, flag := range slices.Concat(server.Args, server.Configure().AsStrings(nil)) { // older suites still set Args
		// Our API server runs in another folder.
		name, value, _ := strings.Cut(flag, "=")
		if info, err := os.Stat(value); err == nil && info.Mode().IsRegular() {
			value = scenario.Absolute(value)
			flag = name + "=" + value
		}
		if !strings.Contains(flag, "{{") { // templates name envtest's own ports and folders
			backend.APIServerFlags = append(backend.APIServerFlags, flag)
		}
	}
	return backend, nil
}

func existingCluster(options Options, env *envtest.Environment) (*runner.RealCluster, error) {
	permit := &proxy.Permit{
		Namespaces: options.AllowNamespaces, NamespaceOption: "Options.AllowNamespaces",
		Objects: options.AllowObjects, ObjectOption: "Options.AllowObjects",
	}
	if err := permit.Check(); err != nil {
		return nil, err
	}
	if options.Context != "" {
		config, err := cluster.LoadContext("", options.Context)
		if err != nil {
			return nil, fmt.Errorf("Options.Context %s: %w", options.Context, err)
		}
		return runner.Existing(config, permit), nil
	}
	// Where only the variable asks for it, Config is the current context, which Start has filled in.
	if env.UseExistingCluster == nil || env.Config == nil {
		return nil, errors.New("USE_EXISTING_CLUSTER or Options.Environment asks for an existing cluster, but unsettle never takes the current context; set Options.Context")
	}
	return runner.Existing(env.Config, permit), nil
}

// manifestsOf returns the CRDs and webhooks that env installs, with the calls led to the controller under test.
func manifestsOf(env *envtest.Environment) (objects []*unstructured.Unstructured, err error) {
	crds := envtest.CRDInstallOptions{
		CRDs:  slices.Concat(env.CRDInstallOptions.CRDs, env.CRDs),
		Paths: slices.Concat(env.CRDInstallOptions.Paths, env.CRDDirectoryPaths), ErrorIfPathMissing: env.ErrorIfCRDPathMissing,
	}
	if err := envtest.ReadCRDFiles(&crds); err != nil {
		return nil, err
	}
	hooks := env.WebhookInstallOptions
	add := func(kind schema.GroupVersionKind, meta metav1.ObjectMeta, key string, value any) {
		fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(value) // API types always convert
		object := &unstructured.Unstructured{Object: map[string]any{key: fields[key]}}
		object.SetGroupVersionKind(kind)
		object.SetName(meta.Name)
		object.SetLabels(meta.Labels)
		object.SetAnnotations(meta.Annotations)
		objects = append(slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == kind.Kind && o.GetName() == meta.Name }), object)
	}
	for _, crd := range crds.CRDs {
		crd = crd.DeepCopy()
		if crd.Spec.Conversion = nil; hooks.IgnoreSchemeConvertible || convertible(cmp.Or(env.CRDInstallOptions.Scheme, env.Scheme, clientgoscheme.Scheme), crd) {
			crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
				ConversionReviewVersions: []string{"v1"},
				ClientConfig:             &apiextensionsv1.WebhookClientConfig{Service: &apiextensionsv1.ServiceReference{Namespace: webhookNamespace, Name: webhookService, Path: new("/convert")}},
			}}
		}
		add(apiextensionsv1.SchemeGroupVersion.WithKind(kinds.CRD), crd.ObjectMeta, "spec", crd)
	}
	for _, c := range hooks.MutatingWebhooks {
		c = c.DeepCopy()
		for i := range c.Webhooks {
			toService(&c.Webhooks[i].ClientConfig, hooks.LocalServingPort)
		}
		add(registrationv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration"), c.ObjectMeta, "webhooks", c)
	}
	for _, c := range hooks.ValidatingWebhooks {
		c = c.DeepCopy()
		for i := range c.Webhooks {
			toService(&c.Webhooks[i].ClientConfig, hooks.LocalServingPort)
		}
		add(registrationv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"), c.ObjectMeta, "webhooks", c)
	}
	if len(hooks.LocalServingCAData) == 0 { // or else Start has added those of the files to the lists
		files, err := webhooksIn(hooks)
		if objects = append(objects, files...); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int { return strings.Compare(a.GetName(), b.GetName()) })
	return objects, nil
}

// convertible decides as envtest does whether a CRD gets a conversion webhook.
func convertible(scheme *runtime.Scheme, crd *apiextensionsv1.CustomResourceDefinition) bool {
	return slices.ContainsFunc(crd.Spec.Versions, func(version apiextensionsv1.CustomResourceDefinitionVersion) bool {
		object, err := scheme.New(schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind})
		if err != nil {
			return false
		}
		ok, err := conversion.IsConvertible(scheme, object)
		return ok && err == nil
	})
}

// toService undoes Start, which has led a webhook to the port of the suite's own manager.
func toService(to *registrationv1.WebhookClientConfig, port int) {
	if to.URL == nil {
		return
	}
	if u, err := url.Parse(*to.URL); err == nil && u.Port() == strconv.Itoa(port) {
		*to = registrationv1.WebhookClientConfig{Service: &registrationv1.ServiceReference{Namespace: webhookNamespace, Name: webhookService, Path: new(path.Join("/", u.Path))}}
	}
}

// webhooksIn reads files as envtest does, which takes no notice of a kustomization among them.
func webhooksIn(options envtest.WebhookInstallOptions) (hooks []*unstructured.Unstructured, err error) {
	var files []string
	for _, name := range options.Paths {
		if _, err := os.Stat(name); err != nil && !options.IgnoreErrorIfPathMissing {
			return nil, err
		}
		entries, _ := os.ReadDir(name) // it may be a file
		files = append(files, name)
		for _, entry := range entries {
			files = append(files, filepath.Join(name, entry.Name()))
		}
	}
	for _, file := range files {
		text, _ := os.ReadFile(file) // it may be a folder
		if !slices.Contains([]string{".json", ".yaml", ".yml"}, filepath.Ext(file)) {
			continue
		}
		for documents := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), len(text)); ; {
			var fields json.RawMessage
			if err := documents.Decode(&fields); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
			if object := new(unstructured.Unstructured); object.UnmarshalJSON(fields) == nil && strings.HasSuffix(object.GetKind(), "WebhookConfiguration") {
				hooks = append(hooks, object)
			}
		}
	}
	return hooks, nil
}

// lackedBy returns the manifests that those of a config do not replace. A CRD is known by its name.
// A kustomization renames webhook configurations, so there any one of the same kind will do.
func lackedBy(given, manifests []*unstructured.Unstructured) (lacked []*unstructured.Unstructured) {
	for _, object := range manifests {
		if !slices.ContainsFunc(given, func(g *unstructured.Unstructured) bool {
			return g.GetKind() == object.GetKind() && (g.GetKind() != kinds.CRD || g.GetName() == object.GetName())
		}) {
			lacked = append(lacked, object.DeepCopy())
		}
	}
	return lacked
}
