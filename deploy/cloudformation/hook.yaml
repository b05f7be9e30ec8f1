AWSTemplateFormatVersion: "2010-09-09"
Description: Lastcall's terminate hook on one Auto Scaling group.

Parameters:
  AutoScalingGroup:
    Description: The group's name. List it in lastcall.yaml's AutoScalingGroups too.
    Type: String
    MinLength: 1
  TimeoutSeconds:
    Description: How long the hook waits between heartbeats. It is also how long a scale-in waits if Lastcall is down.
    Type: Number
    MinValue: 30
    MaxValue: 7200
    Default: 300

Resources:
  Hook:
    Type: AWS::AutoScaling::LifecycleHook
    Properties:
      LifecycleHookName: lastcall
      AutoScalingGroupName: !Ref AutoScalingGroup
      LifecycleTransition: autoscaling:EC2_INSTANCE_TERMINATING
      HeartbeatTimeout: !Ref TimeoutSeconds
      # On a timeout, ABANDON would cut the group's other hooks short.
      DefaultResult: CONTINUE
