package main

import (
	"reflect"
	"strings"
	"testing"
)

func TestParseFlags(t *testing.T) {
	tests := []struct {
		args    string
		want    options
		wantErr string
	}{
		{args: "", want: options{defect: "none"}},
		{args: "--defect=none", want: options{defect: "none"}},
		{
			args: "--defect=ignore-sidecars --controllers=notebook,workspace",
			want: options{defect: "ignore-sidecars", controllers: []string{"notebook", "workspace"}},
		},
		{args: "--defect=null", wantErr: `"null" is not one of: none, null-conditions, `},
		{args: "--controllers=notebook,pod", wantErr: `"pod" is not one of: notebook, workspace`},
		{args: "notebook", wantErr: `unexpected argument "notebook"`},
	}
	for _, test := range tests {
		t.Run(test.args, func(t *testing.T) {
			var stderr strings.Builder
			got, err := parseFlags(strings.Fields(test.args), &stderr)
			if test.wantErr != "" {
				if err == nil || !strings.Contains(stderr.String(), test.wantErr) {
					t.Fatalf("got error %v and output %q, want %q", err, stderr.String(), test.wantErr)
				}
				return
			}
			if err != nil || !reflect.DeepEqual(got, test.want) {
				t.Errorf("got %+v, %v, want %+v", got, err, test.want)
			}
		})
	}
}
