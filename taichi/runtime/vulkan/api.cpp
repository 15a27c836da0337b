#include "taichi/runtime/vulkan/api.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <string_view>

#include "taichi/runtime/device.h"

namespace taichi::runtime::vulkan {
namespace {

std::atomic<VkInstance>& kept_instance() {
  static std::atomic<VkInstance> kept;
  return kept;
}

std::string cause_of(VkResult result) {
  switch (result) {
    case VK_ERROR_INCOMPATIBLE_DRIVER: return "no driver for Vulkan 1.2 is installed";
    case VK_ERROR_INITIALIZATION_FAILED: return "the driver could not start";
    case VK_ERROR_LAYER_NOT_PRESENT: return "a layer that the environment asks for is missing";
    case VK_ERROR_OUT_OF_HOST_MEMORY: return "the host is out of memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "the device is out of memory";
    case VK_ERROR_DEVICE_LOST:
      return "the device was lost, perhaps because a kernel ran for too long. Its fields are gone: "
             "call `ti.init` again";
    default: return "the driver gave the error " + std::to_string(result);
  }
}

// Those that the loader offers. A window may later draw on any device.
std::vector<const char*> surface_extensions(PFN_vkGetInstanceProcAddr find) {
  const auto list = reinterpret_cast<PFN_vkEnumerateInstanceExtensionProperties>(
      find(nullptr, "vkEnumerateInstanceExtensionProperties"));
  const auto offered = enumerate<VkExtensionProperties>(
      [&](uint32_t* count, VkExtensionProperties* items) { list(nullptr, count, items); });
  std::vector<const char*> names{"VK_KHR_surface", "VK_KHR_xcb_surface", "VK_KHR_xlib_surface"};
  std::erase_if(names, [&](std::string_view name) {
    return std::ranges::none_of(offered,
                                [&](const auto& each) { return each.extensionName == name; });
  });
  return names;
}

}  // namespace

void check(VkResult result, const char* doing) {
  if (result < 0)
    throw DeviceError(std::string("Vulkan failed to ") + doing + ": " + cause_of(result) + ".");
}

Api::Api() {
  // It is never closed, as drivers leave threads and exit handlers behind.
  void* const loader = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
  void* const entry = loader != nullptr ? dlsym(loader, "vkGetInstanceProcAddr") : nullptr;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps this text for each thread
  if (entry == nullptr)
    throw DeviceError(std::string("The Vulkan loader is missing: ") + dlerror() + ".");
  find = reinterpret_cast<PFN_vkGetInstanceProcAddr>(entry);
  const std::vector<const char*> extensions = surface_extensions(find);
  has_surfaces = !extensions.empty();

  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "taichi",
                                      .apiVersion = VK_API_VERSION_1_2};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application,
                                  .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                  .ppEnabledExtensionNames = extensions.data()};
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"));
  instance = kept_instance();
  if (instance == nullptr) check(create(&info, nullptr, &instance), "start");
#define TAICHI_LOAD(name) name = reinterpret_cast<PFN_vk##name>(find(instance, "vk" #name));
  TAICHI_VULKAN_INSTANCE_FUNCTIONS(TAICHI_LOAD)
#undef TAICHI_LOAD
}

Api::~Api() {
  if (instance != kept_instance()) DestroyInstance(instance, nullptr);
}

void Api::keep_instance() const {
  VkInstance none = nullptr;
  kept_instance().compare_exchange_strong(none, instance);
}

void Api::load_device_functions(VkDevice device) {
#define TAICHI_LOAD(name) \
  name = reinterpret_cast<PFN_vk##name>(GetDeviceProcAddr(device, "vk" #name));
  TAICHI_VULKAN_DEVICE_FUNCTIONS(TAICHI_LOAD)
#undef TAICHI_LOAD
}

}  // namespace taichi::runtime::vulkan
