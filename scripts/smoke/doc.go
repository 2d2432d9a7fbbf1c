// Command smoke tries a deployment in a sandbox account. Run it with make smoke, and pass flags in SMOKEFLAGS.
//
// It checks the deployment as doctor does, and stops if the mode, a pause or a setting would prevent the repair. It
// states the cost, and goes on only if the account's ID is typed. It then builds an Auto Mode cluster with a private
// endpoint, two IAM roles and a VPC, deletes the node role's access entry, and waits for the entry and its policy to
// come back. The cluster runs no pods and so starts no nodes: the test does not show nodes rejoining.
//
// It removes what it built, also after a failure or Ctrl-C. A second Ctrl-C abandons that, and -clean NAME finishes
// it later. Only what is tagged nodemedic:smoke=NAME is deleted, with the cluster's security group if EKS leaves it.
// EKS's service-linked role and nodemedic's journal records stay. The exit status is 0 only if both the repair and the
// clean-up succeed.
//
// TestSmoke in e2e runs it against the simulated EKS and moto. It has not been run on AWS.
package main
