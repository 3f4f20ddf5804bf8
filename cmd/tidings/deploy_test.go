package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// checkNode requires that a node would accept its variables, and be among its own peers.
func checkNode(t *testing.T, variables map[string]string) {
	t.Helper()
	require.Contains(t, strings.Split(variables["TIDINGS_PEERS"], ","), variables["TIDINGS_BUS_ADVERTISE"])
	variables["TIDINGS_CONFIG"] = writeTemporary(t, "")
	variables["TIDINGS_BUS_CREDENTIALS"] = writeTemporary(t, outputOf(t, "", "bus", "credentials", "-"))
	help := outputOf(t, "", "serve", "--help")
	for name, value := range variables {
		require.Contains(t, help, "[$"+name+"]")
		t.Setenv(name, value)
	}
	outputOf(t, "", "check")
}

// readDeployment decodes each document of a file in turn, so the last one wins.
func readDeployment(t *testing.T, name string, into any) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "deploy", name))
	require.NoError(t, err)
	for document := range bytes.SplitSeq(text, []byte("\n---\n")) {
		require.NoError(t, yaml.Unmarshal(document, into))
	}
}

func TestComposeFileConfiguresThreeNodes(t *testing.T) {
	var file struct {
		Services map[string]struct{ Environment map[string]string }
	}
	readDeployment(t, "compose.yaml", &file)
	require.Len(t, file.Services, 3)
	for name, service := range file.Services {
		require.Equal(t, name+":6222", service.Environment["TIDINGS_BUS_ADVERTISE"])
		checkNode(t, service.Environment)
	}
}

func TestStatefulSetConfiguresThreeNodes(t *testing.T) {
	type container struct {
		Env []struct{ Name, Value string }
	}
	var set struct {
		Spec struct {
			Replicas int
			Template struct {
				Spec struct{ Containers []container }
			}
		}
	}
	readDeployment(t, "kubernetes.yaml", &set)
	require.Equal(t, 3, set.Spec.Replicas)
	for i := range set.Spec.Replicas {
		pod, variables := fmt.Sprint("tidings-", i), map[string]string{}
		expand := strings.NewReplacer("$(TIDINGS_NODE)", pod, "$(NAMESPACE)", "shop")
		for _, variable := range set.Spec.Template.Spec.Containers[0].Env {
			variables[variable.Name] = expand.Replace(variable.Value)
		}
		variables["TIDINGS_NODE"] = pod
		delete(variables, "NAMESPACE")
		checkNode(t, variables)
	}
}
