"""Creates a bucket on the throw-away S3 server: make_bucket.py NAME."""

import os
import sys

import boto3

if __name__ == "__main__":
    s3 = boto3.client("s3", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
    s3.create_bucket(Bucket=sys.argv[1])
