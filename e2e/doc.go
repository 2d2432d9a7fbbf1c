// Package e2e tests the built programs against servers and tools that this project did not write.
// Its tests have the build tag e2e, find their tools on PATH, and fail when one is missing.
//
// What they cannot show:
//
//   - Deployment. The CDK deploys to moto, which skips queue, topic and bucket policies, subscriptions and alarms, so
//     only their templates are checked. The test takes the place of Lambda's poller, and the emulator runs a build for
//     the test's machine, not the arm64 one. A CLI archive is run only on the platform that builds it.
//   - Other writers. OpenTofu runs against the simulated EKS and moto, and the real handler gets each call's event
//     before the next write, on a virtual clock at the default waits. Terraform itself, CloudFormation, ACK and
//     Crossplane have not been run as the other writer.
//   - Cluster reads. kube-apiserver and etcd are real. The token is checked by a stand-in that follows
//     aws-iam-authenticator's rules and recomputes the signature. The CRDs and their objects are synthetic.
package e2e
