package controller

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	examplev1 "example.com/project-name/api/v1"
)

func TestSiteGetsItsPageAndTurnsReady(t *testing.T) {
	scheme := runtime.NewScheme()
	must(t, errors.Join(corev1.AddToScheme(scheme), examplev1.AddToScheme(scheme)))
	site := &examplev1.Site{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "hello", UID: "hello-uid"},
		Spec:       examplev1.SiteSpec{Title: "Hello, world"},
	}
	cluster := fake.NewClientBuilder().WithScheme(scheme).WithObjects(site).WithStatusSubresource(site).Build()
	key := client.ObjectKeyFromObject(site)

	_, err := (&SiteReconciler{Client: cluster}).Reconcile(t.Context(), ctrl.Request{NamespacedName: key})

	must(t, err)
	var page corev1.ConfigMap
	must(t, cluster.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "hello-page"}, &page))
	must(t, cluster.Get(t.Context(), key, site))
	if title := page.Data["title"]; title != "Hello, world" {
		t.Errorf("the page's title is %q", title)
	}
	if !metav1.IsControlledBy(&page, site) {
		t.Errorf("the page's owners are %v", page.OwnerReferences)
	}
	if !meta.IsStatusConditionTrue(site.Status.Conditions, "Ready") {
		t.Errorf("the Site's conditions are %v", site.Status.Conditions)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
