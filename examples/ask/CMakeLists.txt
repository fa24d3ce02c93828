cmake_minimum_required(VERSION 3.22)
project(ask LANGUAGES CXX)

find_package(caravan 0.1 REQUIRED)
add_executable(ask main.cpp)
target_link_libraries(ask PRIVATE caravan::caravan)
