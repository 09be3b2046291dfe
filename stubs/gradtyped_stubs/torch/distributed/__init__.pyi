"""A collective changes the values of its tensors, and nothing else of them."""

from gradtyped_stubs import forget, part_of
from gradtyped_stubs.collectives import exchanged

def all_reduce(tensor, op=None, group=None, async_op=False):
    exchanged(group, tensor)
    return part_of(None)

def reduce(tensor, dst=None, op=None, group=None, async_op=False, group_dst=None):
    return all_reduce(tensor, op, group)

def broadcast(tensor, src=None, group=None, async_op=False, group_src=None):
    return all_reduce(tensor, None, group)

def send(tensor, dst=None, group=None, tag=0, group_dst=None):
    return all_reduce(tensor, None, group)

def recv(tensor, src=None, group=None, tag=0, group_src=None):
    return all_reduce(tensor, None, group)

isend = send
irecv = recv

def all_gather(tensor_list, tensor, group=None, async_op=False):
    exchanged(group, tensor, tensor_list)
    return part_of(None)

def all_gather_into_tensor(output_tensor, input_tensor, group=None, async_op=False):
    return all_gather(output_tensor, input_tensor, group)

def all_to_all(output_tensor_list, input_tensor_list, group=None, async_op=False):
    return all_gather(output_tensor_list, input_tensor_list, group)

def reduce_scatter(output, input_list, op=None, group=None, async_op=False):
    return all_gather(output, input_list, group)

def reduce_scatter_tensor(output, input, op=None, group=None, async_op=False):
    return all_gather(output, input, group)

def gather(tensor, gather_list=None, dst=None, group=None, async_op=False, group_dst=None):
    return all_gather(gather_list, tensor, group)

def scatter(tensor, scatter_list=None, src=None, group=None, async_op=False, group_src=None):
    return all_gather(scatter_list, tensor, group)

def all_gather_object(object_list, obj, group=None):
    forget(object_list)

def broadcast_object_list(object_list, *arguments, **options):
    forget(object_list)

scatter_object_list = broadcast_object_list

def gather_object(obj, object_gather_list=None, *arguments, **options):
    forget(object_gather_list)
