"""The minimum of J under Huber's loss, and the threshold that suits the residuals."""
