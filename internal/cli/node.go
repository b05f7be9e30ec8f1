package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func oneNode(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return fmt.Errorf("name one node: %s NODE", cmd.CommandPath())
	}
	return nil
}

// optionalNode refuses "", so that an unset shell variable never means every node.
func optionalNode(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return oneNode(cmd, args)
}

// nodeArgument is "" if none was given. Like kubectl, it also takes node/NAME.
func nodeArgument(args []string) string {
	if len(args) == 0 {
		return ""
	}
	for _, prefix := range []string{"node/", "nodes/", "no/"} {
		if name, ok := strings.CutPrefix(args[0], prefix); ok && name != "" {
			return name
		}
	}
	return args[0]
}

func noSuchNode(name string) error { return fmt.Errorf("there is no node %q", name) }

// completeNode offers the cluster's nodes for a command's one argument.
func (a *app) completeNode(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	client, err := a.client()
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	nodes, err := client.CoreV1().Nodes().List(cmd.Context(), metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var names []string
	for _, node := range nodes.Items {
		names = append(names, node.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
